#include "sources/events/event_links.h"

#include "base/file.h"
#include "bpf_host/count_maps.h"
#include "linux/perf_open.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	LARGEST_FOUND_STACK = 256 * 1024
};

enum program_id bpf_events_program(const struct event_spec *spec)
{
	if (event_spec_has_waits(spec))
		return PROGRAM_WAIT_AT_SWITCH;
	if (spec->family == FAMILY_TRACEPOINT)
		return event_spec_is_syscall(spec) ? PROGRAM_COUNT_SYSCALL
						   : PROGRAM_COUNT_TRACEPOINT;
	if (spec->family == FAMILY_LEAKS)
		return PROGRAM_FOLLOW_ALLOCATION;
	return spec->family == FAMILY_ALLOC ? PROGRAM_COUNT_ALLOCATION : PROGRAM_COUNT_SOFTWARE;
}

static struct bpf_link *attach(struct bpf_loader *loader, enum program_id id, struct error *error)
{
	const struct loaded_program *program = bpf_loader_program(loader, id, error);
	struct bpf_link *link = program ? bpf_program__attach(program->code) : NULL;

	if (program && !link)
		error_format(error, false, "cannot attach to the scheduler: %s", strerror(errno));
	return link;
}

/* A program on any one event of a tracepoint runs for every task and CPU. */
static bool attach_tracepoint(struct event_links *links, struct bpf_loader *loader,
			      const struct event_spec *spec, struct error *error)
{
	const struct loaded_program *program =
		bpf_loader_program(loader, bpf_events_program(spec), error);
	struct perf_event_attr attr = { .type = spec->type,
					.size = sizeof(attr),
					.config = spec->config };

	if (!program)
		return false;

	int fd = perf_open(attr, getpid(), (uint32_t)MAX(sched_getcpu(), 0), 0);
	links->hits = fd < 0 ? NULL : bpf_program__attach_perf_event(program->code, fd);
	if (links->hits)
		return true;
	error_format(error, false, "cannot count %s: %s; try sampling it, with a period",
		     spec->name, strerror(errno));
	file_close(&fd);
	return false;
}

bool bpf_events_attach(struct event_links *links, struct bpf_loader *loader,
		       const struct event_spec *spec, struct error *error)
{
	if (!event_spec_has_waits(spec))
		return spec->family != FAMILY_TRACEPOINT ||
		       attach_tracepoint(links, loader, spec, error);
	/* Wake-ups first, so that no wait misses its own. */
	return (links->wakeups = attach(loader, PROGRAM_WAIT_AT_WAKING, error)) &&
	       (links->hits = attach(loader, PROGRAM_WAIT_AT_SWITCH, error)) &&
	       (links->finder = attach(loader, PROGRAM_FIND_WAITS, error));
}

static void add_key(void *keys, const void *key, UNUSED const void *value)
{
	vec_push((u64_vec *)keys, *(const uint64_t *)key);
}

/* The wait goes first, so that a reader never finds its time both in the count and still open. */
static void end_wait(const struct bpf_loader *loader, uint64_t thread, uint64_t time)
{
	int waits = loader->maps.waits, counts = loader->maps.counts;
	struct stack_count count;
	struct open_wait wait;

	if (bpf_map_lookup_elem(waits, &thread, &wait) || bpf_map_delete_elem(waits, &thread) ||
	    !time || bpf_map_lookup_elem(counts, &wait.stack, &count))
		return;
	*(wait.is_runnable ? &count.total_time : &count.sum) +=
		wait_length(&wait, loader->events->waits_from, time);
	count.finished++;
	if (!bpf_map_set(counts, &wait.stack, &count, BPF_EXIST))
		__atomic_fetch_add(&loader->events->lost, 1, __ATOMIC_RELAXED);
}

void bpf_events_detach(struct event_links *links, const struct bpf_loader *loader,
		       uint64_t waits_until)
{
	u64_vec threads = { 0 };

	bpf_link__destroy(links->wakeups);
	bpf_link__destroy(links->hits);
	if (links->finder) {
		int waits = loader->maps.waits;

		bpf_map_visit(waits, sizeof(uint64_t), sizeof(struct open_wait), add_key, &threads);
		vec_foreach(thread, &threads)
			end_wait(loader, *thread, waits_until);
	}
	bpf_link__destroy(links->finder);
	vec_free(&threads);
	*links = (struct event_links){ 0 };
}

/* Stops where the memory does, or at once if we may not look. */
static size_t read_stack(const struct found_wait *found, uint8_t *bytes)
{
	struct sample_record sample = { 0 };

	count_maps_decode_copy(&sample, (const uint8_t *)found->registers, found->stack.user_size);

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
	struct iovec remote = { (void *)sample.user.registers[REGISTER_SP], LARGEST_FOUND_STACK };
	ssize_t size =
		process_vm_readv((pid_t)found->stack.tid,
				 &(struct iovec){ bytes, LARGEST_FOUND_STACK }, 1, &remote, 1, 0);
	return (size_t)MAX(size, 0);
}

static struct record *record_of(const struct found_wait *found, const struct bpf_loader *loader,
				uint8_t *bytes)
{
	const struct new_stack_record *stack = &found->stack;
	bool is_native = stack->user_size && stack->user_part == USER_STACK_COPY;
	size_t kernel_size = MIN(stack->kernel_size, sizeof(found->kernel_frames));
	size_t user_size = is_native && stack->tid ? read_stack(found, bytes) : 0;

	/* A thread that has run since has another stack by now. */
	if (!count_maps_still_waits(loader, found->thread, stack->key))
		user_size = 0;

	struct record *record = record_create(&(struct record){ RECORD_COUNTED_STACK, stack->time,
								stack->pid, .tid = stack->tid },
					      kernel_size + user_size);
	struct sample_record *sample = &record->sample;

	sample->counted = (struct counted_as){ stack->key, .owner = stack->probe_serial };
	sample->kernel_frames =
		(struct numbers){ memcpy(record->payload, found->kernel_frames, kernel_size),
				  kernel_size / sizeof(uint64_t) };
	count_maps_decode_copy(sample, (const uint8_t *)found->registers, stack->user_size);
	sample->user.bytes = memcpy((char *)record->payload + kernel_size, bytes, user_size);
	sample->user.size = user_size;
	if (stack->user_size && !user_size)
		sample->user_part = USER_FOREIGN;
	if (user_size)
		sample->sleeper = (typeof(sample->sleeper)){ found->thread, found->thread_pointer };
	return record;
}

void bpf_events_find_waits(const struct event_links *links, const struct bpf_loader *loader,
			   record_vec *records)
{
	int fd = bpf_iter_create(bpf_link__fd(links->finder));
	uint8_t *bytes = xmalloc(LARGEST_FOUND_STACK);
	struct found_wait found;

	/* The kernel gives up after a million tasks that wrote nothing, and can be asked again. */
	for (size_t filled = 0; fd >= 0;) {
		ssize_t got = read(fd, (char *)&found + filled, sizeof(found) - filled);

		if (!got || (got < 0 && errno != EAGAIN && errno != EINTR))
			break;
		filled += (size_t)MAX(got, 0);
		if (filled < sizeof(found))
			continue;
		vec_push(records, record_of(&found, loader, bytes));
		filled = 0;
	}
	free(bytes);
	file_close(&fd);
}
