/*
 * unwind-compare COMMAND...: samples the command, and walks each stack twice: by the flattened
 * table, and with libunwind alone. Prints the stacks that differ, and a sum, to standard error.
 */
#include "base/clock.h"
#include "cli/command.h"
#include "linux/perf_open.h"
#include "linux/perf_set.h"
#include "linux/record_reader.h"
#include "resolve/process_table.h"
#include "symbols/unwind/unwinder.h"

#include <inttypes.h>
#include <poll.h>

enum {
	RATE = 1999,
	STACK_SIZE = 32 * 1024,
	TRACKER_RING_SIZE = 128 << 10,
	SAMPLER_RING_SIZE = 8 << 20,
	DIFFERENCES_SHOWN = 5,
	POLL_MILLISECONDS = 10,
};

struct walker {
	struct unwinder unwinder;
	u64_vec frames;
	enum unwind_result result;
	uint64_t time;
};

struct comparison {
	struct process_table processes;
	struct map binaries; /* by mapped_file.key */
	const struct address_space *space;
	struct walker table, reference;
	uint64_t stacks, whole, different;
};

static enum code_state find_code(void *context, uint64_t address, struct code_place *place)
{
	struct comparison *comparison = context;
	const struct code_region *region = address_space_find(comparison->space, address);

	*place = (struct code_place){ 0 };
	if (!region || !region->file)
		return region ? CODE_FOUND : CODE_UNMAPPED;

	struct map_entry *binary = map_insert(&comparison->binaries, region->file->key);
	if (!binary->pointer)
		binary->pointer = object_file_open(
			region->file->fd, &(struct debug_search){ region->file->path, .root = -1 },
			OBJECT_SAME_BUILD);
	if (binary->pointer &&
	    object_file_address_of(binary->pointer, address - region->start + region->offset,
				   &place->address))
		place->file = binary->pointer;
	return CODE_FOUND;
}

static void walk(struct walker *walker, const struct user_stack *stack)
{
	uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

	walker->result = unwinder_walk(&walker->unwinder, stack, &walker->frames);
	walker->time += clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void print_walk(const struct comparison *comparison, const char *name,
		       const struct walker *walker)
{
	fprintf(stderr, "%s, %s:", name, walker->result == STACK_WHOLE ? "whole" : "truncated");
	vec_foreach(address, &walker->frames) {
		const struct code_region *region = address_space_find(comparison->space, *address);

		if (region && region->file)
			fprintf(stderr, " %s@%" PRIx64, text_basename(region->file->path),
				*address - region->start + region->offset);
		else
			fprintf(stderr, " %" PRIx64, *address);
	}
	fputc('\n', stderr);
}

static bool agree(const struct walker *a, const struct walker *b)
{
	return (a->result == STACK_WHOLE) == (b->result == STACK_WHOLE) &&
	       a->frames.count == b->frames.count &&
	       !memcmp(a->frames.items, b->frames.items, a->frames.count * sizeof(uint64_t));
}

static void compare(struct comparison *comparison, const struct record *record)
{
	comparison->space = process_table_get(&comparison->processes, record->pid)->space;
	walk(&comparison->table, &record->sample.user);
	walk(&comparison->reference, &record->sample.user);
	comparison->stacks++;
	comparison->whole += comparison->table.result == STACK_WHOLE;
	if (!agree(&comparison->table, &comparison->reference) &&
	    comparison->different++ < DIFFERENCES_SHOWN) {
		print_walk(comparison, "table", &comparison->table);
		print_walk(comparison, "libunwind", &comparison->reference);
	}
}

static void handle_record(void *context, struct record *record)
{
	struct comparison *comparison = context;

	if (record->kind != RECORD_SAMPLE)
		process_table_apply(&comparison->processes, record);
	else if (record->sample.user_part == USER_NATIVE)
		compare(comparison, record);
	free(record);
}

static void drain(void *set, record_vec *records)
{
	perf_set_drain(set, records);
}

static bool sample(struct comparison *comparison, struct command *command, struct error *error)
{
	struct perf_support support;

	if (!perf_check_support(&support, error))
		return false;

	struct perf_event_attr attrs[] = {
		perf_tracker_attr(&support),
		perf_sampler_attr(&support, &(struct event_spec){ .family = FAMILY_CPU },
				  MIN(RATE, support.max_rate), STACK_SIZE)
	};
	struct perf_set *sets[ARRAY_SIZE(attrs)] = { 0 };
	u32_vec cpus = procfs_online_cpus();
	struct mailbox mailbox;
	bool works = true;

	mailbox_init(&mailbox);

	struct record_reader *reader = record_reader_create(&mailbox, handle_record, comparison);
	for (size_t i = 0; works && i < ARRAY_SIZE(sets); i++) {
		sets[i] = perf_set_create(attrs[i], &cpus,
					  attrs[i].task ? TRACKER_RING_SIZE : SAMPLER_RING_SIZE,
					  attrs[i].task, error);
		works = sets[i] &&
			perf_set_watch_process(sets[i], (uint32_t)command->pid, true, error);
		if (works) {
			record_reader_add(reader, (struct record_feed){ drain, sets[i] });
			vec_foreach(ring, &sets[i]->rings)
				record_reader_wake_on(reader, ring->fd);
		}
	}
	works = works && command_release(command, error);
	while (works && !command_has_exited(command)) {
		poll(&(struct pollfd){ mailbox.fd, POLLIN, 0 }, 1, POLL_MILLISECONDS);
		mailbox_deliver(&mailbox);
	}
	record_reader_stop(reader);
	mailbox_deliver(&mailbox);
	record_reader_destroy(reader);
	mailbox_destroy(&mailbox);
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		perf_set_destroy(sets[i]);
	vec_free(&cpus);
	return works;
}

static void comparison_free(struct comparison *comparison)
{
	struct walker *walkers[] = { &comparison->table, &comparison->reference };

	for (size_t i = 0; i < ARRAY_SIZE(walkers); i++) {
		unwinder_free(&walkers[i]->unwinder);
		vec_free(&walkers[i]->frames);
	}
	map_foreach(binary, &comparison->binaries)
		object_file_close(binary->pointer);
	map_free(&comparison->binaries);
	process_table_free(&comparison->processes);
}

int main(int argc, char **argv)
{
	struct comparison comparison = {
		.processes.context = &(struct resolve_context){ 0 },
		.table.unwinder = { .find = find_code, .context = &comparison },
		.reference.unwinder = { .find = find_code,
					.context = &comparison,
					.libunwind_only = true },
	};
	struct command command = { .gate = -1, .output = -1 };
	struct error error = { .message = "usage: unwind-compare COMMAND..." };
	bool sampled = argc > 1 && command_prepare(&command, argv + 1, STREAMS_SHARED, &error) &&
		       sample(&comparison, &command, &error);

	if (sampled)
		fprintf(stderr,
			"%" PRIu64 " stacks, %" PRIu64 " whole, %" PRIu64 " differ; %" PRIu64
			" ns a stack by table, %" PRIu64 " by libunwind\n",
			comparison.stacks, comparison.whole, comparison.different,
			comparison.table.time / MAX(comparison.stacks, 1),
			comparison.reference.time / MAX(comparison.stacks, 1));
	else
		fprintf(stderr, "%s\n", error.message);
	command_end(&command);
	comparison_free(&comparison);
	return !sampled;
}
