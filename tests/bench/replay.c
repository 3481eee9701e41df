/*
 * replay CPUS PROCESSES STACKS SECONDS: what functop would cost on a machine with that many busy
 * CPUs at 99 Hz. It samples itself to get real stacks, deals copies of them out to invented
 * processes, and takes those the live view's way: ordering, unwinding, counting, the history and a
 * snapshot each second. Prints milliseconds of CPU time a second, and the megabytes that it grew
 * by.
 */
#include "base/clock.h"
#include "base/file.h"
#include "base/prefetch.h"
#include "engine/history.h"
#include "linux/perf_open.h"
#include "linux/perf_set.h"
#include "linux/record_reader.h"
#include "model/snapshot.h"
#include "resolve/resolver.h"

#include <inttypes.h>
#include <unistd.h>

enum {
	RATE = 99,
	/* As often as the rings of a busy machine wake the reader. */
	DRAINS_A_SECOND = 11,
	CAPTURE_RATE = 10000,
	STACK_SIZE = 16 * 1024,
	RING_SIZE = 8 << 20,
	DEPTH = 20,
};

struct machine {
	uint32_t cpus, processes, stack_count, seconds, next_pair;
	record_vec templates;
	uint64_t time, random;
	struct jobs jobs;
	struct emitter emitter;
	struct resolver resolver;
	struct profile *profile;
	struct history *history;
};

static uint32_t draw(struct machine *machine, size_t limit)
{
	machine->random = hash_mix(machine->random, 1);
	return (uint32_t)(machine->random % limit);
}

static volatile uint64_t sink;
static void (*const steps[4])(uint64_t path, int depth);

/* Two bits of the path choose each callee, so hardly two samples have the same stack. */
#define STEP(name, amount)                                                                         \
	static void name(uint64_t path, int depth)                                                 \
	{                                                                                          \
		if (depth)                                                                         \
			steps[path % 4](path / 4, depth - 1);                                      \
		for (int i = 0; !depth && i < 1000; i++)                                           \
			sink++;                                                                    \
		sink += (amount);                                                                  \
	}

STEP(north, 1)
STEP(east, 2)
STEP(south, 3)
STEP(west, 4)

static void (*const steps[4])(uint64_t path, int depth) = { north, east, south, west };

/* As the reader does. What lies above differs by kilobytes from run to run. */
static struct record *cut_at(struct record *record, uintptr_t top)
{
	struct user_stack *stack = &record->sample.user;
	size_t excess = stack->size - MIN(stack->size, top - stack->registers[REGISTER_SP]);

	stack->size -= excess;
	record->size -= excess;
	return record;
}

static bool capture_templates(struct machine *machine, uintptr_t top, struct error *error)
{
	struct perf_support support;
	u32_vec cpus = procfs_online_cpus();
	struct perf_set *set =
		perf_check_support(&support, error)
			? perf_set_create(
				  perf_sampler_attr(&support,
						    &(struct event_spec){ .family = FAMILY_CPU },
						    CAPTURE_RATE, STACK_SIZE),
				  &cpus, RING_SIZE, false, error)
			: NULL;
	bool is_sampling = set && perf_set_watch_process(set, (uint32_t)getpid(), false, error);
	record_vec records = { 0 };

	while (is_sampling && machine->templates.count < machine->stack_count) {
		for (int i = 0; i < 1000; i++)
			north(draw(machine, UINT32_MAX), DEPTH);
		perf_set_drain(set, &records);
		vec_foreach(record, &records)
			if ((*record)->kind == RECORD_SAMPLE &&
			    !(*record)->sample.kernel_frames.count)
				vec_push(&machine->templates, cut_at(*record, top));
			else
				free(*record);
		records.count = 0;
	}
	perf_set_destroy(set);
	vec_free(&records);
	vec_free(&cpus);
	return is_sampling;
}

static uint32_t pid_of(uint32_t process)
{
	return LARGEST_PID - process;
}

/* Each stack belongs to one process, and each process has at least one. */
static struct record *invent_sample(struct machine *machine, uint32_t cpu, uint64_t time)
{
	uint32_t pair = machine->next_pair;
	const struct record *template = machine->templates.items[pair % machine->stack_count];

	/* As the reader does with the next record of a ring. */
	machine->next_pair = draw(machine, MAX(machine->stack_count, machine->processes));
	prefetch(machine->templates.items[machine->next_pair % machine->stack_count],
		 template->size);

	struct record *record = xmemdup(template, template->size);

	record->pid = record->tid = pid_of(pair % machine->processes);
	record->time = time;
	record->sample.cpu = cpu;
	record->sample.user.bytes =
		(const uint8_t *)record + (template->sample.user.bytes - (const uint8_t *)template);
	record->sample.user.chain = record->payload;
	return record;
}

static void drain_rings(void *source, record_vec *records)
{
	struct machine *machine = source;

	for (uint32_t cpu = 0; cpu < machine->cpus; cpu++) {
		uint64_t phase = draw(machine, SECOND / RATE);

		for (uint64_t i = 0; i < RATE / DRAINS_A_SECOND; i++)
			vec_push(records, invent_sample(machine, cpu,
							machine->time + phase + i * SECOND / RATE));
	}
	machine->time += SECOND / DRAINS_A_SECOND;
}

static void handle_record(void *context, struct record *record)
{
	resolver_add(context, record);
}

static bool handle_event(void *context, const struct event *event)
{
	const struct machine *machine = context;
	bool is_valid = profile_apply(machine->profile, event);

	if (is_valid)
		history_add(machine->history, event);
	return is_valid;
}

static void complain(UNUSED void *context, const char *text)
{
	fprintf(stderr, "replay: %s\n", text);
}

static void finish_jobs(struct jobs *jobs)
{
	for (mailbox_deliver(&jobs->mailbox); jobs_are_pending(jobs, NULL);)
		jobs_serve(jobs, NEVER, -1);
}

static void start_processes(struct machine *machine)
{
	uint32_t self = (uint32_t)getpid();

	for (uint32_t i = 0; i < machine->processes; i++)
		resolver_add(&machine->resolver,
			     record_create(&(struct record){ RECORD_FORK, machine->time, pid_of(i),
							     pid_of(i), .parent = { self, self } },
					   0));
}

static void play(struct machine *machine)
{
	struct record_reader *reader =
		record_reader_create(&machine->jobs.mailbox, handle_record, &machine->resolver);

	record_reader_add(reader, (struct record_feed){ drain_rings, machine });
	for (uint64_t second = 1; second <= machine->seconds; second++) {
		for (int i = 0; i < DRAINS_A_SECOND; i++) {
			record_reader_drain(reader);
			finish_jobs(&machine->jobs);
		}
		emit(&machine->emitter, (struct event){ EVENT_TICK, .time = second * SECOND });
		snapshot_free(snapshot_build(machine->profile,
					     &(struct query){ .views = VIEW_BIT(VIEW_SYMBOLS) }));
	}
}

static double peak_megabytes(void)
{
	char *status = file_read(AT_FDCWD, "/proc/self/status");
	const char *line = status ? strstr(status, "VmHWM:") : NULL;
	double kilobytes = line ? strtod(line + strlen("VmHWM:"), NULL) : 0;

	free(status);
	return kilobytes / 1024;
}

/* Starts the peak afresh, so that it is the replay's. */
static double resident_megabytes(void)
{
	int fd = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);

	file_write_all(fd, "5", 1);
	file_close(&fd);
	return peak_megabytes();
}

int main(int argc, char **argv)
{
	static const struct symbol_paths paths;
	static struct machine machine;
	static const struct resolve_context context = { &machine.jobs, &machine.emitter,
							.paths = &paths };
	uint32_t *const sizes[] = { &machine.cpus, &machine.processes, &machine.stack_count,
				    &machine.seconds };
	struct error error;

	for (int i = 0; i < (int)ARRAY_SIZE(sizes); i++)
		if (i + 1 >= argc || !(*sizes[i] = (uint32_t)strtoul(argv[i + 1], NULL, 10))) {
			fputs("usage: replay CPUS PROCESSES STACKS SECONDS\n", stderr);
			return 2;
		}
	if (!capture_templates(&machine, (uintptr_t)argv, &error)) {
		fprintf(stderr, "replay: %s\n", error.message);
		return 1;
	}

	double memory = resident_megabytes();
	uint64_t began = clock_read(CLOCK_PROCESS_CPUTIME_ID);

	machine.profile = profile_create();
	machine.history = history_create(machine.profile, NEVER, HISTORY_CAP);
	machine.emitter = (struct emitter){ handle_event, &machine, .end = NEVER };
	jobs_init(&machine.jobs, complain, NULL);
	/* The reader holds back what lies in the future. */
	machine.time = machine.emitter.origin = clock_now() - (machine.seconds + 1) * SECOND;
	resolver_init(&machine.resolver, &context, (struct stack_observer){ 0 });
	start_processes(&machine);
	play(&machine);
	printf("%f %f\n",
	       (double)(clock_read(CLOCK_PROCESS_CPUTIME_ID) - began) / MILLISECOND /
		       machine.seconds,
	       peak_megabytes() - memory);

	const struct snapshot *all =
		snapshot_build(machine.profile, &(struct query){ .cumulative = true });
	if (all->samples == (uint64_t)machine.cpus * RATE * machine.seconds && !all->truncated)
		return 0;
	fprintf(stderr,
		"replay: only %" PRIu64 " samples were counted, and %" PRIu64 " are truncated\n",
		all->samples, all->truncated);
	return 1;
}
