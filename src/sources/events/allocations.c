#include "sources/events/allocations.h"

struct search_job {
	struct map *seen;
	struct scope_files scope_files;
	struct allocator_plan plan;
};

static void emit_bytes(void *session, uint64_t time, uint32_t task, struct probe_hits hits)
{
	if (hits.sum || hits.calls)
		emit(&((struct session *)session)->emitter,
		     (struct event){
			     EVENT_SAMPLE, time,
			     .sample = { task, hits.stack, hits.sum, .calls = hits.calls } });
}

static void flush(void *owner, uint64_t time, double factor)
{
	const struct allocations *allocations = owner;

	stack_counts_flush(allocations->set.session->counts, allocations->serial, time, factor);
}

static void attached(void *owner, const struct error *failure, UNUSED bool was_awaited)
{
	struct allocations *allocations = owner;

	if (failure)
		session_say(allocations->set.session, MESSAGE_PROBLEM,
			    "some allocations are not being counted: %s", failure->message);
	allocations->set.has_gaps |= failure != NULL;
	probe_set_steer(&allocations->set);
}

static const struct probe_set_ops set_ops = { flush, .attached = attached };

static bool attach(struct allocations *allocations, const struct allocator_plan *plan)
{
	struct probe_set *set = &allocations->set;

	vec_foreach(name, &plan->left_out)
		session_say(set->session, MESSAGE_PROBLEM,
			    "%s takes no probe, so its allocations may be missed", *name);
	allocations->set.has_gaps |= plan->left_out.count > 0;
	if (plan->sites.count &&
	    !probe_set_attach(set,
			      &(struct attachment_plan){ &plan->sites, PROGRAM_COUNT_ALLOCATION,
							 .is_awaited = !set->attachments.count }))
		return false;
	probe_set_steer(set);
	return true;
}

static void destroy(struct allocations *allocations)
{
	map_free(&allocations->seen);
	free(allocations);
}

static void search(void *data)
{
	struct search_job *job = data;

	allocators_plan(&job->plan, &job->scope_files, job->seen);
}

static void finish_search(void *owner, void *data)
{
	struct allocations *allocations = owner;
	struct search_job *job = data;

	allocations->is_searching = false;
	if (allocations->is_released) {
		destroy(allocations);
	} else if (!allocations->set.session->is_stopping) {
		probe_set_doubt(&allocations->set, job->plan.sites.count ? DOUBT_LATE : 0);
		allocations->set.has_gaps |= !attach(allocations, &job->plan);
	}
	allocator_plan_free(&job->plan);
	scope_files_free(&job->scope_files);
}

/* An exec or a dlopen may bring in another allocator. */
void allocations_update(struct allocations *allocations)
{
	struct session *session = allocations->set.session;
	size_t files = session->programs->requested_files.count;

	if (allocations->is_searching || session->is_stopping || session->is_starting ||
	    (!allocations->must_search && allocations->noted_files == files))
		return;

	struct search_job job = { &allocations->seen,
				  .scope_files = bpf_programs_scope_files(session->programs) };
	allocations->noted_files = files;
	allocations->must_search = false;
	allocations->is_searching = true;
	jobs_submit(&session->jobs, &probe_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), search, allocations,
				       .finish = finish_search });
}

struct allocations *allocations_create(struct session *session, const struct allocator_plan *plan,
				       struct map *seen, struct error *error)
{
	struct allocations *allocations = NEW(struct allocations);

	probe_set_init(&allocations->set, session, &set_ops, allocations);
	allocations->set.has_started = true;
	allocations->serial = stack_counts_add_owner(
		session->counts, (struct count_owner){ session, emit_bytes, .is_by_thread = true });
	allocations->noted_files = session->programs->requested_files.count;
	allocations->seen = *seen;
	*seen = (struct map){ 0 };
	if (allocations->serial && probe_set_reserve(&allocations->set, 1)) {
		probe_set_state(&allocations->set, 0)->serial = allocations->serial;
		session->resolver.callee_owner = allocations->serial;
		if (attach(allocations, plan))
			return allocations;
	}
	error_format(error, false,
		     "there is no room to probe the allocators; remove a probe first");
	allocations_release(allocations);
	return NULL;
}

void allocations_release(struct allocations *allocations)
{
	if (!allocations)
		return;
	probe_set_free(&allocations->set);
	stack_counts_remove_owner(allocations->set.session->counts, allocations->serial);
	allocations->is_released = true;
	if (!allocations->is_searching)
		destroy(allocations);
}

uint32_t allocations_flags(const struct allocations *allocations)
{
	uint32_t doubts = allocations->set.doubts;

	return (doubts & DOUBT_ESTIMATED ? STATUS_SLICED : 0) |
	       (doubts & ~(uint32_t)DOUBT_ESTIMATED ? STATUS_LOSSY : 0);
}
