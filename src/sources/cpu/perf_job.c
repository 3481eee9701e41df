#include "sources/cpu/perf_job.h"

#include "base/clock.h"

enum {
	UNKNOWN_RATE = 100000, /* for the size of the rings */
	TRACKER_RING_SIZE = 128 * 1024,
};

#define LARGEST_RING ((size_t)32 << 20)
#define ALL_RINGS ((size_t)64 << 20)

bool sampling_is_cpu_wide(const struct sampling *sampling, const struct scope *scope)
{
	return scope->kind == SCOPE_SYSTEM ||
	       (scope->kind == SCOPE_CGROUP && sampling->sees_cgroup);
}

/*
 * Room for a quarter of a second, and at low rates for a whole one, so that a busy machine can keep
 * the reader waiting.
 */
static size_t sampler_ring_size(uint32_t rate, uint32_t stack_size, size_t cpu_count)
{
	size_t wanted = (size_t)MAX(MAX(rate / 4, MIN(rate, 128)), 16) * stack_size,
	       size = LARGEST_RING;

	while (size / 2 >= wanted ||
	       (size * cpu_count > ALL_RINGS && size / 2 >= 16 * (size_t)stack_size))
		size /= 2;
	return size;
}

static bool watch(const struct perf_job *job, struct perf_set *set, bool from_exec,
		  struct error *error)
{
	size_t watched = 0;

	if (sampling_is_cpu_wide(job->sampling, &job->scope))
		return perf_set_watch_cpus(set, job->scope.name, error);
	vec_foreach(pid, &job->pids)
		watched += perf_set_watch_process(set, *pid, from_exec, error);
	/* A search may find processes that are not ours to look at. */
	return watched == job->pids.count ||
	       (watched && scope_is_open(&job->scope) && error->bad_request);
}

bool perf_job_is_counter(const struct perf_job *job)
{
	return job->event.is_counted && job->event.spec.family == FAMILY_SOFTWARE;
}

static struct perf_set *open_set(struct perf_job *job, struct perf_event_attr attr,
				 const u32_vec *cpus, size_t ring_size)
{
	struct perf_set *set = perf_set_create(attr, cpus, ring_size, attr.task, &job->error);

	if (set) {
		set->valid_from = NEVER;
		set->anchors_threads = (attr.freq || attr.sample_period > 1) &&
				       !job->sampling->support.stops_trading;
		if (!attr.task && perf_job_is_counter(job)) {
			set->program = job->event.program;
			set->attr.config2 = set->serial;
		}
		if (watch(job, set, job->is_before_exec, &job->error))
			return set;
	}
	perf_set_destroy(set);
	job->failed = true;
	return NULL;
}

void perf_job_open(void *argument)
{
	struct perf_job *job = argument;
	const struct sampling *sampling = job->sampling;
	const u32_vec *asked = &sampling->core->config->cpus;
	u32_vec online = procfs_online_cpus(), usable = { 0 };

	if (job->is_new_scope || job->is_new_cpus)
		job->tracker = open_set(job, perf_tracker_attr(&sampling->support), &online,
					TRACKER_RING_SIZE);
	vec_foreach(cpu, asked)
		if (u32_vec_has(&online, *cpu))
			vec_push(&usable, *cpu);

	const u32_vec *chosen = usable.count ? &usable : asked->count ? asked : &online;
	if (!job->failed && perf_job_is_counter(job))
		job->sampler = open_set(job, perf_counter_attr(&job->event.spec), chosen, 0);
	else if (!job->failed && job->has_sampler)
		job->sampler =
			open_set(job,
				 perf_event_sampler_attr(&sampling->support, &job->event.spec,
							 job->rate, job->stack_size),
				 chosen,
				 sampler_ring_size(job->rate ?: UNKNOWN_RATE, job->stack_size,
						   online.count));
	vec_free(&usable);
	vec_free(&online);
}

void perf_job_close(void *argument)
{
	const struct perf_job *job = argument;

	perf_set_destroy(job->tracker);
	perf_set_destroy(job->sampler);
}

void perf_job_extend(void *argument)
{
	struct perf_job *job = argument;
	struct perf_set *sets[] = { job->tracker, job->sampler };

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		if (!sets[i])
			continue;
		perf_set_prune(sets[i]);
		job->failed |= !watch(job, sets[i], false, &job->error) && !job->error.bad_request;
	}
}
