#include "sources/events/allocations.h"

#include "base/clock.h"

struct allocations {
	struct stack_counts *counts;
	uint32_t serial;
	struct slicer slicer;
	struct weights weights;
	VEC(struct hooks *) hooks; /* one for each search that found something */
	double share;
	bool is_suspended, is_stopped, is_released;
	bool has_missed_calls, has_gaps;

	bool is_searching, must_search;
	size_t noted_files; /* as of the last search */
	struct map seen;    /* belongs to the search while there is one */
};

struct search_job {
	struct core_job job;
	struct allocations *allocations;
	struct scope_files scope_files;
	struct allocator_plan plan;
};

static void count(void *context, uint32_t task, const struct probe_hits *news)
{
	struct allocations *allocations = context;

	weights_add(&allocations->weights, task, news->stack, news->sum, news->calls);
}

static void flush(void *context, uint64_t time, double factor)
{
	weights_flush(&((struct allocations *)context)->weights, time, factor);
}

static void steer(struct allocations *allocations)
{
	bool is_off = allocations->is_suspended || allocations->is_stopped ||
		      allocations->counts->sampling->has_ended;
	bool are_attached = allocations->hooks.count;
	uint64_t cost = 0;

	vec_foreach(hooks, &allocations->hooks)
		cost += hooks_take_cost(*hooks);

	bool are_wanted = slicer_charge(&allocations->slicer, cost, allocations->share, is_off);
	vec_foreach(hooks, &allocations->hooks) {
		hooks_want(*hooks, are_wanted);
		allocations->has_missed_calls |= hooks_update(*hooks);
		/* Counting goes on while a new file's probes are being set. */
		are_attached &= hooks_are_attached(*hooks) || allocations->slicer.is_counting;
	}
	slicer_switch(&allocations->slicer, are_attached, is_off);
}

static void hooks_changed(void *context, const struct error *failure)
{
	struct allocations *allocations = context;

	if (failure)
		core_say(allocations->counts->core, MESSAGE_PROBLEM,
			 "some allocations are not being counted: %s", failure->message);
	allocations->has_gaps |= failure != NULL;
	steer(allocations);
}

static bool add_hooks(struct allocations *allocations, const struct allocator_plan *plan)
{
	vec_foreach(name, &plan->left_out)
		core_say(allocations->counts->core, MESSAGE_PROBLEM,
			 "%s takes no probe, so its allocations may be missed", *name);
	allocations->has_gaps |= plan->left_out.count > 0;
	if (!plan->sites.count)
		return true;

	struct hooks *hooks =
		hooks_create(allocations->counts,
			     &(struct hooks_plan){ .sites = &plan->sites,
						   .program = PROGRAM_COUNT_ALLOCATION,
						   .first_probe = allocations->slicer.first_probe },
			     (struct hooks_owner){ allocations, hooks_changed });
	if (!hooks)
		return false;
	vec_push(&allocations->hooks, hooks);
	steer(allocations);
	return true;
}

static void destroy(struct allocations *allocations)
{
	map_free(&allocations->seen);
	free(allocations);
}

static void search(void *argument)
{
	struct search_job *job = argument;

	allocators_plan(&job->plan, &job->scope_files, &job->allocations->seen);
}

static void finish_search(void *argument)
{
	struct search_job *job = argument;
	struct allocations *allocations = job->allocations;

	allocations->is_searching = false;
	if (allocations->is_released) {
		destroy(allocations);
	} else if (!allocations->is_stopped) {
		allocations->has_missed_calls |= job->plan.sites.count > 0;
		allocations->has_gaps |= !add_hooks(allocations, &job->plan);
	}
	allocator_plan_free(&job->plan);
	scope_files_free(&job->scope_files);
}

/* An exec or a dlopen may bring in another allocator. */
static void follow_files(struct allocations *allocations)
{
	struct stack_counts *counts = allocations->counts;

	if (allocations->is_searching || allocations->is_stopped || counts->core->is_starting ||
	    (!allocations->must_search &&
	     allocations->noted_files == counts->requested_files.count))
		return;

	struct search_job *job = NEW(struct search_job);
	*job = (struct search_job){ .allocations = allocations,
				    .scope_files = stack_counts_scope_files(counts) };
	allocations->noted_files = counts->requested_files.count;
	allocations->must_search = false;
	allocations->is_searching = true;
	core_submit(counts->core, WORKER_PROBES, job, search, finish_search);
}

struct allocations *allocations_create(struct stack_counts *counts,
				       const struct allocator_plan *plan, struct map *seen,
				       struct error *error)
{
	struct allocations *allocations = NEW(struct allocations);

	*allocations = (struct allocations){
		.counts = counts,
		.serial = stack_counts_add_thread_owner(
			counts, (struct count_owner){ .context = allocations, .count = count }),
		.slicer = { .counts = counts,
			    .first_probe = stack_counts_take_slots(counts, SLOT_PROBE, 1),
			    .probe_count = 1,
			    .flush = flush,
			    .context = allocations },
		.weights.core = counts->core,
		.noted_files = counts->requested_files.count,
		.seen = *seen,
	};
	*seen = (struct map){ 0 };
	if (allocations->serial && allocations->slicer.first_probe) {
		*slicer_probe(&allocations->slicer, 0) =
			(struct probe_state){ .serial = allocations->serial };
		counts->sampling->resolver->callee_owner = allocations->serial;
		if (add_hooks(allocations, plan))
			return allocations;
	}
	error_format(error, false,
		     "there is no room to probe the allocators; remove a probe first");
	allocations_release(allocations);
	return NULL;
}

void allocations_stop(struct allocations *allocations)
{
	allocations->is_stopped = true;
	steer(allocations);
	vec_foreach(hooks, &allocations->hooks)
		hooks_release(*hooks);
	vec_free(&allocations->hooks);
}

void allocations_release(struct allocations *allocations)
{
	if (!allocations)
		return;
	vec_foreach(hooks, &allocations->hooks)
		hooks_release(*hooks);
	vec_free(&allocations->hooks);
	stack_counts_remove_owner(allocations->counts, allocations->serial);
	stack_counts_release_slots(allocations->counts, SLOT_PROBE, allocations->slicer.first_probe,
				   1);
	weights_forget(&allocations->weights);
	allocations->is_released = true;
	if (!allocations->is_searching)
		destroy(allocations);
}

uint64_t allocations_update(struct allocations *allocations, double share, bool is_suspended)
{
	bool has_changed = share != allocations->share || is_suspended != allocations->is_suspended;

	allocations->share = share;
	allocations->is_suspended = is_suspended;
	allocations->has_missed_calls |= is_suspended;
	if (has_changed || clock_now() >= slicer_deadline(&allocations->slicer))
		steer(allocations);
	follow_files(allocations);
	return slicer_deadline(&allocations->slicer);
}

uint64_t allocations_report(struct allocations *allocations, uint64_t time)
{
	steer(allocations);
	return slicer_report(&allocations->slicer, time);
}

void allocations_forget(struct allocations *allocations)
{
	slicer_switch(&allocations->slicer, false, true);
	weights_forget(&allocations->weights);
	slicer_forget(&allocations->slicer);
	allocations->has_missed_calls = false;
	steer(allocations);
}

void allocations_replace_scope(struct allocations *allocations)
{
	vec_foreach(hooks, &allocations->hooks)
		hooks_replace_scope(*hooks);
	allocations->must_search = true;
}

void allocations_add_process(struct allocations *allocations)
{
	vec_foreach(hooks, &allocations->hooks)
		allocations->has_missed_calls |= hooks_add_process(*hooks);
	allocations->must_search |= scope_is_open(&allocations->counts->sampling->scope);
}

uint32_t allocations_flags(const struct allocations *allocations)
{
	return (allocations->slicer.has_sliced ? STATUS_SLICED : 0) |
	       (allocations->has_missed_calls || allocations->has_gaps ? STATUS_LOSSY : 0);
}
