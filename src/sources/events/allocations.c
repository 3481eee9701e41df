#include "sources/events/allocations.h"

#include "base/descriptors.h"

struct search_job {
	uint32_t serial; /* of the counts that it is for */
	struct scope_files scope_files;
	struct allocator_plan plan;
	VEC(struct code_file) probed;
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
	struct allocations *allocations = owner;

	if (allocations->set.has_lasting_probe)
		holdings_flush(&allocations->holdings, time, factor,
			       allocations->set.doubts & DOUBT_LAPSED);
	else
		stack_counts_flush(allocations->set.session->counts, allocations->serial, time,
				   factor);
}

static void attached(void *owner, const struct error *failure, UNUSED bool was_awaited)
{
	struct allocations *allocations = owner;

	if (failure && allocations->set.session->is_starting)
		session_refuse(allocations->set.session, failure);
	else if (failure)
		session_say(allocations->set.session, MESSAGE_PROBLEM,
			    "some allocations are not being counted: %s", failure->message);
	allocations->set.has_gaps |= failure != NULL;
	if (failure && allocations->set.has_lasting_probe)
		probe_set_doubt(&allocations->set, DOUBT_LAPSED);
	probe_set_steer(&allocations->set);
}

static const struct probe_set_ops set_ops = { flush, .attached = attached };

static void note_probed_files(struct allocations *allocations, const site_list *sites)
{
	struct map files = { 0 };

	vec_foreach(site, sites)
		if (!map_insert(&files, (uintptr_t)site->file)->value++)
			vec_push(&allocations->probed,
				 { xstrdup(site->file->path), descriptor_copy(site->file->fd),
				   .root = -1 });
	map_free(&files);
}

static bool attach(struct allocations *allocations, const struct allocator_plan *plan)
{
	struct probe_set *set = &allocations->set;

	map_free(&allocations->seen);
	allocations->seen = map_copy(&plan->seen);
	vec_foreach(name, &plan->left_out)
		session_say(set->session, MESSAGE_PROBLEM,
			    "%s cannot be probed, so its allocations may be missed", *name);
	allocations->set.has_gaps |= plan->left_out.count > 0;
	vec_foreach(name, &plan->unwatched) {
		session_say(set->session, MESSAGE_PROBLEM,
			    "%s cannot be probed, so what it frees is missed", *name);
		probe_set_doubt(set, DOUBT_LAPSED);
	}

	/* The frees first, so that no block is taken on before its free can be seen. */
	struct attachment_plan frees = { &plan->freeing_sites, allocations->program,
					 .is_awaited = !set->attachments.count,
					 .outlasts_rests = true };
	struct attachment_plan rest = { &plan->sites, allocations->program,
					.is_awaited = frees.is_awaited };
	if ((frees.sites->count && !probe_set_attach(set, &frees)) ||
	    (rest.sites->count && !probe_set_attach(set, &rest)))
		return false;
	note_probed_files(allocations, &plan->sites);
	probe_set_steer(set);
	return true;
}

static void search(void *data)
{
	struct search_job *job = data;

	vec_foreach(file, &job->probed) {
		map_insert(&job->plan.seen, scope_files_add(&job->scope_files, file)->identity)
			->value = 1;
		code_file_close(file);
	}
	vec_free(&job->probed);
	allocators_plan(&job->plan, &job->scope_files);
}

static void finish_search(void *owner, void *data)
{
	struct allocations *allocations = owner;
	struct search_job *job = data;

	allocations->is_searching = false;
	if (job->serial == allocations->serial && !allocations->set.session->is_stopping) {
		probe_set_doubt(&allocations->set, job->plan.sites.count ? DOUBT_LATE : 0);
		allocations->set.has_gaps |= !attach(allocations, &job->plan);
	}
	allocator_plan_free(&job->plan);
	scope_files_free(&job->scope_files);
}

void allocations_update(struct allocations *allocations)
{
	struct session *session = allocations->set.session;
	size_t files = session->programs->requested_files.count;

	if (allocations->set.doubts & DOUBT_LAPSED)
		witnesses_update(&allocations->holdings.witnesses, session);
	/* An exec or a dlopen may bring in another allocator. */
	if (allocations->is_searching || session->is_stopping || session->is_starting ||
	    (!allocations->must_search && allocations->noted_files == files))
		return;

	struct search_job job = { allocations->serial, bpf_programs_scope_files(session->programs),
				  .plan = { .follows_blocks = allocations->set.has_lasting_probe,
					    .seen = map_copy(&allocations->seen) } };
	vec_foreach(file, &allocations->probed)
		vec_push(&job.probed,
			 { xstrdup(file->path), descriptor_copy(file->fd), .root = -1 });
	allocations->noted_files = files;
	allocations->must_search = false;
	allocations->is_searching = true;
	jobs_submit(&session->jobs, &probe_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), search, allocations,
				       .finish = finish_search });
}

bool allocations_start(struct allocations *allocations, struct session *session,
		       const struct loaded_program *program, const struct allocator_plan *plan,
		       struct error *error)
{
	allocations->serial =
		plan->follows_blocks
			? holdings_start(&allocations->holdings, session)
			: stack_counts_add_owner(session->counts,
						 (struct count_owner){ session, emit_bytes,
								       .is_by_thread = true,
								       .skips_callee = true });
	allocations->program = program;
	allocations->noted_files = session->programs->requested_files.count;
	allocations->must_search = false;
	if (allocations->serial)
		probe_set_init(&allocations->set, session, &set_ops, allocations);
	if (allocations->serial && probe_set_reserve(&allocations->set, 1 + plan->follows_blocks)) {
		allocations->set.has_lasting_probe = plan->follows_blocks;
		allocations->set.has_started = true;
		probe_set_state(&allocations->set, 0)->serial = allocations->serial;
		if (attach(allocations, plan))
			return true;
	}
	allocations_end(allocations);
	return error_set(error, "there is no room to probe the allocators; remove a probe first");
}

void allocations_end(struct allocations *allocations)
{
	if (!allocations->serial)
		return;
	probe_set_free(&allocations->set);
	if (allocations->holdings.session)
		holdings_end(&allocations->holdings, allocations->serial);
	else
		stack_counts_remove_owner(allocations->set.session->counts, allocations->serial);
	map_free(&allocations->seen);
	vec_foreach(file, &allocations->probed)
		code_file_close(file);
	vec_free(&allocations->probed);
	allocations->serial = 0;
}

/* Under a new serial all stacks have new keys, so the frees of old blocks are taken off nothing. */
static void renew_holdings(struct allocations *allocations)
{
	struct session *session = allocations->set.session;

	holdings_end(&allocations->holdings, allocations->serial);

	uint32_t serial = holdings_start(&allocations->holdings, session);
	allocations->must_search |= allocations->is_searching;
	allocations->serial = serial ?: allocations->serial;
	probe_set_state(&allocations->set, 0)->serial = serial;
	probe_set_doubt(&allocations->set, serial ? 0 : DOUBT_LOST_UPDATES);
}

void allocations_reset(struct allocations *allocations)
{
	probe_set_restart(&allocations->set);
	if (allocations->set.has_lasting_probe)
		renew_holdings(allocations);
}

uint32_t allocations_flags(const struct allocations *allocations)
{
	uint32_t doubts = allocations->set.doubts;

	return (doubts & DOUBT_ESTIMATED ? STATUS_SLICED : 0) |
	       (doubts & DOUBT_TOO_LOW ? STATUS_TOO_LOW : 0) |
	       (doubts & DOUBT_LOST_UPDATES ? STATUS_LOST_UPDATES : 0) |
	       (doubts & DOUBT_LAPSED ? STATUS_MISSED_FREES : 0) |
	       (doubts & ~(uint32_t)(DOUBT_ESTIMATED | DOUBT_LAPSED | DOUBT_TOO_LOW |
				     DOUBT_LOST_UPDATES)
			? STATUS_LOSSY
			: 0);
}
