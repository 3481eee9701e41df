#include "session/perf_job.h"

#include "base/clock.h"

static bool watch(struct perf_job *job, struct perf_set *set)
{
	size_t watched = 0;

	if (!set->is_by_task)
		return perf_set_watch_cpus(set, job->reach == REACH_CPUS ? job->scope.name : NULL,
					   &job->error);
	vec_foreach(pid, &job->pids)
		watched += perf_set_watch_process(set, *pid, job->is_before_exec, &job->error);
	/* A search may find processes that are not ours to look at. */
	return watched == job->pids.count ||
	       (watched && scope_is_open(&job->scope) && job->error.bad_request);
}

/* One hit in so many is exact only if nobody else's hits are counted towards it. */
static bool is_by_task(const struct perf_job *job, const struct perf_recipe *recipe)
{
	return job->reach != REACH_CPUS && !recipe->program &&
	       (job->reach == REACH_TASKS ||
		!(recipe->attr.task || perf_suits_cpus(&recipe->attr)));
}

static struct perf_set *open_set(struct perf_job *job, const struct perf_recipe *recipe,
				 const u32_vec *cpus)
{
	const struct perf_event_attr *attr = &recipe->attr;
	struct perf_set *set =
		perf_set_create(*attr, cpus, recipe->ring_size, attr->task, &job->error);

	if (set) {
		set->valid_from = NEVER;
		set->is_by_task = is_by_task(job, recipe);
		set->program = recipe->program;
		if (recipe->program)
			set->attr.config2 = set->serial;
		set->is_filtered = job->reach == REACH_FILTERED && !set->is_by_task &&
				   attr->sample_type & PERF_SAMPLE_IP;
		if (set->is_filtered)
			set->program = recipe->frames ? recipe->frames->for_scope : job->filter;
		else if (recipe->frames)
			set->program = recipe->frames->for_all;
		if (set->rings.items[0].size < recipe->least_ring_size)
			error_format(&job->error, false,
				     "too little memory can be locked; raise `ulimit -l`");
		else if ((!recipe->frames ||
			  frame_programs_write_to(recipe->frames, set, recipe->frames_slot,
						  &job->error)) &&
			 watch(job, set))
			return set;
	}
	perf_set_destroy(set);
	job->has_failed = true;
	return NULL;
}

void perf_job_open(void *data)
{
	struct perf_job *job = data;
	const u32_vec *asked = job->chosen_cpus;
	u32_vec online = procfs_online_cpus(), usable = { 0 };

	vec_foreach(cpu, asked)
		if (u32_vec_has(&online, *cpu))
			vec_push(&usable, *cpu);

	const u32_vec *chosen = usable.count ? &usable : asked->count ? asked : &online;
	const u32_vec first = { chosen->items, .count = 1 };
	vec_foreach(opening, &job->openings)
		if (!job->has_failed && opening->recipe.attr.size)
			opening->set = open_set(job, &opening->recipe,
						opening->recipe.is_on_all_cpus	? &online
						: opening->recipe.is_on_one_cpu ? &first
										: chosen);
	vec_free(&usable);
	vec_free(&online);
}

void perf_job_extend(void *data)
{
	struct perf_job *job = data;

	vec_foreach(opening, &job->openings) {
		perf_set_prune(opening->set);
		job->has_failed |= !watch(job, opening->set) && !job->error.bad_request;
	}
}

void perf_job_close(void *data)
{
	struct perf_job *job = data;

	vec_foreach(opening, &job->openings)
		perf_set_destroy(opening->set);
	vec_free(&job->openings);
	vec_free(&job->pids);
	scope_free(&job->scope);
}
