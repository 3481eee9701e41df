#include "sources/probes/slow_hooks.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "linux/perf_open.h"

#include <errno.h>

#define PART_LIFETIME (3 * SECOND)
#define TICK_COST (2 * MICROSECOND)
/* Neither is a multiple of the kernel's tick or of common timers. */
#define SHORTEST_PERIOD (1003 * MICROSECOND)
#define LONGEST_PERIOD (10 * SHORTEST_PERIOD)
enum {
	SAMPLES_IN_A_THRESHOLD = 50,
	/* The timers of a busy machine may take one part in so many of one CPU. */
	TIMERS_SHARE = 20,
};

struct hooks_job {
	const struct bpf_loader *loader;
	struct slow_links links;
	uint64_t period;
	struct error failure;
};

bool slow_hooks_load(struct bpf_loader *loader, struct error *error)
{
	return bpf_loader_program(loader, PROGRAM_SLOW_AT_SWITCH, error) &&
	       bpf_loader_program(loader, PROGRAM_SLOW_AT_WAKING, error) &&
	       bpf_loader_program(loader, PROGRAM_SLOW_AT_TICK, error);
}

static void detach_timers(struct slow_links *links)
{
	vec_foreach(timer, &links->timers)
		bpf_link__destroy(*timer);
	vec_free(&links->timers);
}

static void detach(struct slow_links *links)
{
	detach_timers(links);
	bpf_link__destroy(links->switches);
	bpf_link__destroy(links->wakings);
	*links = (struct slow_links){ 0 };
}

static bool attach_timers(struct hooks_job *job)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.sample_period = job->period,
					.exclude_idle = true };
	u32_vec cpus = procfs_online_cpus();
	bool works = true;

	detach_timers(&job->links);
	for (size_t i = 0; works && i < cpus.count; i++) {
		int fd = perf_open(attr, -1, cpus.items[i], 0);
		struct bpf_link *link =
			fd < 0 ? NULL
			       : bpf_program__attach_perf_event(
					 job->loader->programs[PROGRAM_SLOW_AT_TICK].code, fd);

		if (link) {
			vec_push(&job->links.timers, link);
			continue;
		}
		works = error_set(&job->failure,
				  "cannot start the timer that shows where slow calls run: %s",
				  descriptors_strerror(errno));
		file_close(&fd);
	}
	vec_free(&cpus);
	return works;
}

static bool attach_hook(struct hooks_job *job, struct bpf_link **link, enum program_id id)
{
	*link = *link ?: bpf_program__attach(job->loader->programs[id].code);
	return *link || error_set(&job->failure, "cannot attach to the scheduler: %s",
				  descriptors_strerror(errno));
}

/* Wake-ups first, so that no wait misses its own. */
static void change_links(void *data)
{
	struct hooks_job *job = data;

	if (!job->period || !attach_hook(job, &job->links.wakings, PROGRAM_SLOW_AT_WAKING) ||
	    !attach_hook(job, &job->links.switches, PROGRAM_SLOW_AT_SWITCH) || !attach_timers(job))
		detach(&job->links);
}

static void finish_change(void *owner, void *data)
{
	struct slow_hooks *hooks = owner;
	const struct hooks_job *job = data;
	bool has_failed = job->failure.message[0];

	hooks->is_busy = false;
	hooks->links = job->links;
	hooks->period = has_failed ? 0 : job->period;
	if (has_failed)
		hooks->wanted_period = 0;
	hooks->changed(hooks->owner, has_failed ? &job->failure : NULL);
	slow_hooks_update(hooks);
}

static void prepare_settings(struct slow_hooks *hooks)
{
	struct stack_counts *counts = hooks->session->counts;
	struct slow_settings *settings = hooks->session->programs->loader->slow;
	struct count_owner parts = { .is_in_tracepoint = true, .lifetime = PART_LIFETIME },
			   wakers = parts;

	wakers.is_of_wakers = true;
	hooks->part_serial = hooks->part_serial ?: stack_counts_add_owner(counts, parts);
	hooks->waker_serial = hooks->waker_serial ?: stack_counts_add_owner(counts, wakers);
	settings->part_serial = hooks->part_serial;
	settings->waker_serial = hooks->waker_serial;
	settings->tick_cost = TICK_COST;
	stack_counts_locate_interrupts(counts);
}

void slow_hooks_update(struct slow_hooks *hooks)
{
	struct session *session = hooks->session;

	if (hooks->is_busy || hooks->period == hooks->wanted_period)
		return;
	/* Interrupts, and the hooks' own frames, are told by their names. */
	if (hooks->wanted_period && !session->resolver.kernel.is_loaded) {
		kernel_names_load(&session->resolver.kernel);
		return;
	}
	if (!hooks->period) {
		prepare_settings(hooks);
		memset(session->programs->loader->slow->followed, 0, SLOW_FILTER_SIZE);
	}

	struct hooks_job job = { session->programs->loader, hooks->links,
				 .period = hooks->wanted_period };
	hooks->is_busy = true;
	hooks->is_retiming = hooks->period && hooks->wanted_period;
	jobs_submit(&session->jobs, &hooking_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), change_links, hooks,
				       finish_change, .cpu_time = &hooks->hooking_cost });
}

bool slow_hooks_want(struct slow_hooks *hooks, uint64_t shortest_threshold)
{
	uint64_t affordable = (uint64_t)libbpf_num_possible_cpus() * TICK_COST * TIMERS_SHARE;
	uint64_t period =
		MIN(MAX(shortest_threshold / SAMPLES_IN_A_THRESHOLD, affordable), LONGEST_PERIOD);

	hooks->wanted_period =
		shortest_threshold ? MAX(period / SHORTEST_PERIOD, 1) * SHORTEST_PERIOD : 0;
	slow_hooks_update(hooks);
	return hooks->period && hooks->wanted_period && (!hooks->is_busy || hooks->is_retiming);
}

void slow_hooks_free(struct slow_hooks *hooks)
{
	detach(&hooks->links);
}
