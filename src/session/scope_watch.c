#include "session/scope_watch.h"

#include "base/clock.h"
#include "bpf_host/python_maps.h"
#include "linux/counters.h"
#include "resolve/unused_files.h"

#include <unistd.h>

#define LATEST_NEWS_OF_A_LOSS (3 * SECOND)

enum {
	TRACKER_RING_SIZE = 128 * 1024,
	FILTERED_TRACKER_RING_SIZE = 512 * 1024, /* outsiders must not crowd the scope out */
};

const struct job_queue perf_queue = { .thread_name = "perf-control" };

static enum reach reach_for(struct scope_watch *watch, const struct scope *scope,
			    const u32_vec *pids)
{
	bool can_filter = roster_follow(&watch->roster, scope, pids) && watch->support.sees_system;

	if (scope->kind == SCOPE_SYSTEM ||
	    (scope->kind == SCOPE_CGROUP &&
	     !(can_filter && scope_filter_knows_cgroup(scope->name)) &&
	     perf_can_watch_cgroup(scope->name)))
		return REACH_CPUS;
	return can_filter ? REACH_FILTERED : REACH_TASKS;
}

static void drain_set(void *set, record_vec *records)
{
	perf_set_drain(set, records);
}

static void drain_set_last(void *set, record_vec *records)
{
	perf_set_drain_last(set, records);
}

/* Swaps the two, either of which may be NULL, so that no sample is missed or doubled. */
static void swap_set(struct scope_watch *watch, struct perf_set **slot, struct perf_set **other)
{
	struct perf_set *old = *slot, *new = *other;
	uint64_t now = clock_now();

	if (new) {
		new->valid_from = now;
		new->roots = &watch->session->resolver.roots;
		record_reader_add(watch->reader, (struct record_feed){ drain_set, new });
		vec_foreach(ring, &new->rings)
			record_reader_wake_on(watch->reader, ring->fd);
	}
	if (old) {
		old->valid_until = MIN((uint64_t)old->valid_until, now);
		record_reader_remove(watch->reader, (struct record_feed){ drain_set_last, old });
	}
	*slot = new;
	*other = old;
}

static void publish_scope(struct scope_watch *watch)
{
	session_status(
		watch->session,
		(struct status){
			SOURCE_SCOPE, watch->has_ended ? STATE_ENDED : STATE_RUNNING,
			watch->has_lost_suspended && !watch->has_lost_awake ? STATUS_LOST_SUSPENDED
									    : 0,
			.summary = watch->description,
			.unwatched_children = watch->scope.has_children
						      ? 0
						      : (uint32_t)watch->older_children.count });
}

static void adopt_scope(struct scope_watch *watch, const struct perf_job *job)
{
	const u32_vec *cpus = &watch->session->config->cpus;
	struct process_table *processes = &watch->session->resolver.processes;
	text_buffer description = { 0 };
	char *scope = scope_describe(&job->scope);

	text_append(&description, "%s", scope);
	for (size_t i = 0; i < cpus->count; i++)
		text_append(&description, i ? ",%u" : " on CPU %u", cpus->items[i]);
	free(scope);
	free(watch->description);
	watch->description = text_finish(&description);
	scope_free(&watch->scope);
	watch->scope = scope_copy(&job->scope);
	watch->has_ended = false;
	watch->reach = job->reach;
	vec_free(&watch->older_children);
	if (scope_can_lack_children(&job->scope))
		watch->older_children = scope_descendants(&job->pids);
	roster_replace(&watch->roster, &job->scope, &job->pids, job->is_before_exec);
	map_free(&watch->search_ages);
	watch->unwatched.count = watch->found.count = 0;

	/* What we know of processes that were not being followed is out of date. */
	process_table_distrust(processes);
	if (job->scope.kind != SCOPE_SYSTEM)
		process_table_keep_only(processes, &watch->roster.members);
	/* Open their files now: they may not be there by the first sample. */
	vec_foreach(pid, &job->pids)
		process_table_get(processes, *pid);
	publish_scope(watch);
}

/* Takes over `pids`. */
static struct perf_job *job_create(struct scope_watch *watch, const struct scope *scope,
				   u32_vec pids)
{
	struct perf_job job = {
		.scope = scope_copy(scope),
		.pids = pids,
		.chosen_cpus = &watch->session->config->cpus,
		.reach = scope == &watch->scope ? watch->reach : reach_for(watch, scope, &pids),
		.filter = watch->roster.filter ? watch->roster.filter->program : 0,
		.is_before_exec = scope->kind == SCOPE_COMMAND && watch->session->is_starting,
	};

	return xmemdup(&job, sizeof(job));
}

static void job_add(const struct scope_watch *watch, struct perf_job *job,
		    struct scoped_events *events, bool is_alone)
{
	if (watch->is_supported)
		vec_push(&job->openings, { events, events->generation,
					   .recipe = events->plan(events->owner, job, is_alone) });
}

/* Leaves the old sets in the job. One that is out of date already takes nothing. */
static void adopt_sets(struct scope_watch *watch, struct perf_job *job)
{
	vec_foreach(opening, &job->openings) {
		struct scoped_events *events = opening->events;
		bool is_current = opening->generation == events->generation;

		if (opening->set && !is_current)
			opening->set->valid_until = 0;
		if (!job->has_failed || (events->set && events->set->valid_until != NEVER))
			swap_set(watch, &events->set, &opening->set);
		if (is_current && events->opened)
			events->opened(events->owner, job->has_failed ? &job->error : NULL);
	}
}

static void start_next_job(struct scope_watch *watch);

/* Closing takes long too. */
static void end_job(struct scope_watch *watch, const struct perf_job *job)
{
	jobs_submit(&watch->session->jobs, &perf_queue,
		    (struct job_plan){ xmemdup(job, sizeof(*job)), .work = perf_job_close });
	watch->is_busy = false;
	start_next_job(watch);
}

static void finish_new_scope(void *owner, void *data)
{
	struct scope_watch *watch = owner;
	struct perf_job *job = data;

	/* The sources have stopped by now, and what they have counted is of the old scope. */
	if (watch->session->is_stopping) {
		end_job(watch, job);
		return;
	}
	if (job->has_failed) {
		session_refuse(watch->session, &job->error);
	} else {
		adopt_sets(watch, job);
		adopt_scope(watch, job);
		watch->session->scope_replaced(watch->session);
	}
	watch->catch_up_until = 0;
	end_job(watch, job);
}

static void finish_reopening(void *owner, void *data)
{
	struct scope_watch *watch = owner;
	struct perf_job *job = data;

	adopt_sets(watch, job);
	watch->catch_up_until = job->is_before_exec ? 0 : clock_now();
	end_job(watch, job);
}

static void finish_new_cpus(void *owner, void *data)
{
	struct scope_watch *watch = owner;
	struct perf_job *job = data;

	if (!job->has_failed) {
		adopt_sets(watch, job);
		process_table_distrust(&watch->session->resolver.processes);
	}
	session_say(watch->session, MESSAGE_PROBLEM, "CPUs have gone offline or come online; %s",
		    job->has_failed ? job->error.message
				    : "a second of their samples may be missing");
	watch->catch_up_until = clock_now();
	end_job(watch, job);
}

static void finish_extending(void *owner, void *data)
{
	struct scope_watch *watch = owner;
	struct perf_job *job = data;

	if (job->has_failed)
		session_say(watch->session, MESSAGE_PROBLEM,
			    "a new process is not being sampled: %s", job->error.message);
	job->openings.count = 0;
	end_job(watch, job);
}

static void start_next_job(struct scope_watch *watch)
{
	struct job_plan plan = { .work = perf_job_open, .owner = watch };
	struct scoped_events *stale = NULL;
	struct perf_job *job;

	if (watch->is_busy || watch->session->is_stopping)
		return;
	vec_foreach(events, &watch->all_events)
		stale = (*events)->must_reopen ? *events : stale;
	if (watch->has_next_scope) {
		job = job_create(watch, &watch->next_scope,
				 scope_first_members(&watch->next_scope));
		vec_foreach(events, &watch->all_events)
			job_add(watch, job, *events, false);
		watch->has_next_scope = false;
		plan.finish = finish_new_scope;
	} else if (stale) {
		job = job_create(watch, &watch->scope, scope_watch_members(watch));
		job_add(watch, job, stale, true);
		stale->must_reopen = false;
		watch->catch_up_until = NEVER;
		plan.finish = finish_reopening;
	} else if (watch->has_new_cpus) {
		job = job_create(watch, &watch->scope, scope_watch_members(watch));
		vec_foreach(events, &watch->all_events)
			job_add(watch, job, *events, false);
		watch->has_new_cpus = false;
		watch->catch_up_until = NEVER;
		plan.finish = finish_new_cpus;
	} else if (watch->unwatched.count) {
		job = job_create(watch, &watch->scope, watch->unwatched);
		job->is_before_exec = false;
		vec_foreach(events, &watch->all_events)
			if ((*events)->set && (*events)->set->is_by_task)
				vec_push(&job->openings, { .set = (*events)->set });
		watch->unwatched = (u32_vec){ 0 };
		plan.work = perf_job_extend;
		plan.finish = finish_extending;
	} else {
		return;
	}
	plan.data = job;
	watch->is_busy = true;
	jobs_submit(&watch->session->jobs, &perf_queue, plan);
}

static bool has_events_by_task(const struct scope_watch *watch)
{
	vec_foreach(events, &watch->all_events)
		if ((*events)->set && (*events)->set->is_by_task)
			return true;
	return watch->is_busy;
}

static void join(struct scope_watch *watch, uint32_t pid, uint64_t time, enum standing standing)
{
	bool is_forked = standing == STANDING_FORKED;

	roster_add(&watch->roster, pid, time, standing);
	process_table_get(&watch->session->resolver.processes, pid);
	if ((!is_forked || time < watch->catch_up_until) && has_events_by_task(watch))
		vec_push(&watch->unwatched, pid);
	watch->session->process_joined(watch->session, pid, is_forked);
	start_next_job(watch);
}

/* The kernel tells of a loss only once the ring has room again. */
static void note_lost_samples(struct scope_watch *watch)
{
	const struct session *session = watch->session;
	bool was_suspended =
		session->is_suspended ||
		(session->resumed_at && clock_now() < session->resumed_at + LATEST_NEWS_OF_A_LOSS);

	*(was_suspended ? &watch->has_lost_suspended : &watch->has_lost_awake) = true;
	publish_scope(watch);
}

static void handle_record(void *context, struct record *record)
{
	struct scope_watch *watch = context;
	const struct emitter *emitter = &watch->session->emitter;
	uint32_t pid = record->pid;
	uint64_t time = record->time;

	if (record->kind == RECORD_COUNTED_STACK)
		watch->session->prepare_stack(watch->session, record);

	/* A waker's stack is wanted whoever it is, and does not make it a member. */
	bool is_waker = record->kind == RECORD_COUNTED_STACK && record->sample.counted.is_waker;
	enum standing standing =
		is_waker ? STANDING_KNOWN
			 : roster_judge(&watch->roster, record, watch->reach == REACH_FILTERED);
	if (record->kind == RECORD_COUNTED_STACK) {
		record->sample.counted.is_stranger = is_waker && !scope_watch_covers(watch, pid);
		/* One of the scope before has a key to be deleted, but no files to be opened. */
		record->sample.counted.is_in_scope = standing != STANDING_OUTSIDER;
		record->pid = standing == STANDING_OUTSIDER ? 0 : pid;
	} else if (standing == STANDING_OUTSIDER ||
		   (record->kind == RECORD_SAMPLE &&
		    (time < emitter->origin || time > emitter->end))) {
		free(record);
		return;
	}
	if (record->kind == RECORD_LOSS && record->loss.kind == LOSS_SAMPLES)
		note_lost_samples(watch);
	watch->exits += record->kind == RECORD_EXIT;
	watch->samples +=
		record->kind == RECORD_SAMPLE && (pid || record->sample.user_part != USER_NONE);
	watch->links += record->kind == RECORD_SAMPLE ? record->sample.user.chain_length : 0;
	watch->reading_time += python_reading_time(record);
	resolver_add(&watch->session->resolver, record);
	if (standing >= STANDING_FORKED)
		join(watch, pid, time, standing);
}

static bool check_cpus(const u32_vec *cpus, struct error *error)
{
	u32_vec online = procfs_online_cpus();
	bool valid = true;

	vec_foreach(cpu, cpus)
		valid = valid &&
			(u32_vec_has(&online, *cpu) ||
			 error_reject(error, "CPU %u is not online; the highest that is, is %u",
				      *cpu, *vec_last(&online)));
	vec_free(&online);
	return valid;
}

static struct perf_recipe plan_tracker(void *owner, const struct perf_job *job,
				       UNUSED bool is_alone)
{
	const struct scope_watch *watch = owner;

	return (struct perf_recipe){ perf_tracker_attr(&watch->support),
				     job->reach == REACH_FILTERED ? FILTERED_TRACKER_RING_SIZE
								  : TRACKER_RING_SIZE,
				     .is_on_all_cpus = true };
}

static void open_now(struct scope_watch *watch, struct perf_job *job, struct scoped_events *events)
{
	vec_push(&watch->all_events, events);
	job_add(watch, job, events, false);
	perf_job_open(job);
	adopt_sets(watch, job);
}

void scope_watch_start(struct scope_watch *watch, struct session *session)
{
	const struct session_config *config = session->config;
	struct error unsupported;

	*watch = (struct scope_watch){
		session, record_reader_create(&session->jobs.mailbox, handle_record, watch),
		.tracker = { watch, .plan = plan_tracker }, .cpu_epoch = procfs_cpu_epoch()
	};
	watch->is_supported = perf_check_support(&watch->support, &unsupported);
	if (watch->is_supported)
		counters_try(&watch->support);
	roster_open(&watch->roster, watch->reader);

	const struct scope *scope = config->scope_is_default
					    ? &(struct scope){ .kind = scope_watch_widest(watch) }
					    : &config->scope;
	struct perf_job *job = job_create(watch, scope, scope_first_members(scope));
	job->has_failed = !procfs_check(&job->error) || !check_cpus(&config->cpus, &job->error);
	open_now(watch, job, &watch->tracker);
	adopt_scope(watch, job);
	if (job->has_failed || !watch->is_supported)
		watch->problem = job->has_failed ? job->error : unsupported;
	if (watch->problem.bad_request)
		session_refuse(session, &watch->problem);
	perf_job_close(job);
	free(job);
}

void scope_watch_add(struct scope_watch *watch, struct scoped_events *events)
{
	struct perf_job *job = job_create(watch, &watch->scope, scope_watch_members(watch));

	job->has_failed = watch->problem.message[0];
	job->error = watch->problem;
	open_now(watch, job, events);
	/* A child that was forked after the tracker was opened may be too old for these. */
	watch->catch_up_until = job->is_before_exec ? 0 : clock_now();
	perf_job_close(job);
	free(job);
}

void scope_watch_stop(struct scope_watch *watch)
{
	/* The tracker goes last, since it explains the others' samples. */
	for (size_t i = watch->all_events.count; i--;) {
		struct perf_set **set = &watch->all_events.items[i]->set, *old = NULL;

		if (*set)
			perf_set_switch(*set, false);
		swap_set(watch, set, &old);
		perf_set_destroy(old);
	}
	record_reader_stop(watch->reader);
}

void scope_watch_free(struct scope_watch *watch)
{
	record_reader_destroy(watch->reader);
	scope_free(&watch->next_scope);
	scope_free(&watch->scope);
	free(watch->description);
	roster_free(&watch->roster);
	vec_free(&watch->found);
	vec_free(&watch->older_children);
	map_free(&watch->search_ages);
	vec_free(&watch->all_events);
	vec_free(&watch->unwatched);
}

void scope_watch_reopen(struct scope_watch *watch, struct scoped_events *events, bool ends_now)
{
	if (ends_now && events->set)
		events->set->valid_until = MIN((uint64_t)events->set->valid_until, clock_now());
	events->generation += ends_now;
	events->must_reopen = true;
	start_next_job(watch);
}

void scope_watch_replace(struct scope_watch *watch, const struct scope *scope)
{
	scope_free(&watch->next_scope);
	watch->next_scope = scope_copy(scope);
	watch->has_next_scope = true;
	start_next_job(watch);
}

void scope_watch_search(struct scope_watch *watch)
{
	if (!watch->tracker.set)
		process_table_distrust(&watch->session->resolver.processes);
	process_table_sweep(&watch->session->resolver.processes);
	if (scope_is_open(&watch->scope)) {
		vec_free(&watch->found);
		watch->found = scope_members(&watch->scope, &watch->search_ages);
	}
}

/* In a scope with children, these are the few that were born while it was being chosen. */
static void update_older_children(struct scope_watch *watch)
{
	u32_vec *children = &watch->older_children;
	size_t kept = 0;

	vec_foreach(pid, children) {
		if (scope_watch_covers(watch, *pid) || getpgid((pid_t)*pid) < 0)
			continue;
		if (watch->scope.has_children)
			join(watch, *pid, clock_now(), STANDING_JOINED_LATE);
		else
			children->items[kept++] = *pid;
	}
	children->count = kept;
}

void scope_watch_update(struct scope_watch *watch)
{
	const struct process_table *table = &watch->session->resolver.processes;
	u32_vec pids = scope_watch_members(watch);
	uint64_t epoch = procfs_cpu_epoch();

	/* A CPU that has been offline has lost its events for good, and a new one has none. */
	watch->has_new_cpus |= watch->tracker.set && epoch != watch->cpu_epoch;
	watch->cpu_epoch = epoch;
	vec_foreach(events, &watch->all_events)
		if (!watch->is_busy)
			perf_set_ask_for_losses((*events)->set);
	vec_foreach(pid, &pids) {
		const struct process *process = map_pointer(&table->processes, *pid);

		if (!process || process->has_exited)
			roster_remove(&watch->roster, *pid);
	}
	vec_free(&pids);

	vec_foreach(pid, &watch->found)
		if (!scope_watch_covers(watch, *pid) && procfs_is_alive(*pid))
			join(watch, *pid, clock_now(), STANDING_JOINED_LATE);
	update_older_children(watch);
	if (!scope_is_open(&watch->scope) && watch->scope.kind != SCOPE_SYSTEM)
		watch->has_ended = !watch->roster.members.count;
	unused_files_let_go(&watch->session->resolver.files, &table->files);
	publish_scope(watch);
	start_next_job(watch);
}

bool scope_watch_covers(const struct scope_watch *watch, uint32_t pid)
{
	return watch->scope.kind == SCOPE_SYSTEM || map_find(&watch->roster.members, pid);
}

u32_vec scope_watch_members(const struct scope_watch *watch)
{
	u32_vec pids = { 0 };

	map_foreach(member, &watch->roster.members)
		vec_push(&pids, (uint32_t)member->key);
	return pids;
}

enum scope_kind scope_watch_widest(const struct scope_watch *watch)
{
	return watch->is_supported && !watch->support.sees_system ? SCOPE_USER : SCOPE_SYSTEM;
}
