#include "sources/cpu/sampling.h"

#include "base/clock.h"
#include "sources/cpu/perf_job.h"
#include "sources/cpu/sampling_status.h"

#include <unistd.h>

enum {
	FIRST_STACK_SIZE = 16 * 1024,
	/* A whole record must fit in 64 kB, with a full kernel chain. */
	LARGEST_STACK_SIZE = 62 * 1024,
	/* The copy grows when this many stacks, and one in GROW_ONE_IN, were too deep for it. */
	GROW_AFTER = 2,
	GROW_ONE_IN = 1000,
	FEWEST_SAMPLES_IN_A_RING = 4,
};

static bool needs_sampler(const struct sampling *sampling, const struct scope *scope)
{
	const struct sampled_event *event = &sampling->event;

	if (sampling->awaits_event)
		return false;
	if (event_spec_has_hits(&event->spec))
		return !event->is_counted || event->spec.family == FAMILY_SOFTWARE;
	return event->spec.period || sampling_rate(sampling, scope);
}

static void drain_set(void *set, record_vec *records)
{
	perf_set_drain(set, records);
}

static void drain_set_last(void *set, record_vec *records)
{
	perf_set_drain_last(set, records);
}

/* Swaps `*slot` with `*other`, either of which may be NULL, so that no sample is missed or doubled.
 */
static void swap_set(struct sampling *sampling, struct perf_set **slot, struct perf_set **other)
{
	struct perf_set *old = *slot, *new = *other;
	uint64_t now = clock_now();

	if (new) {
		new->valid_from = now;
		new->roots = &sampling->resolver->roots;
		record_reader_add(sampling->reader, (struct record_feed){ drain_set, new });
		vec_foreach(ring, &new->rings)
			record_reader_wake_on(sampling->reader, ring->fd);
	}
	if (old) {
		old->valid_until = MIN((uint64_t)old->valid_until, now);
		record_reader_remove(sampling->reader, (struct record_feed){ drain_set_last, old });
	}
	*slot = new;
	*other = old;
}

/* One that was opened for an earlier event takes nothing, until the next job replaces it. */
static void swap_sampler(struct sampling *sampling, struct perf_job *job)
{
	bool is_current = job->generation == sampling->generation;

	if (job->sampler && !is_current)
		job->sampler->valid_until = 0;
	else if (job->sampler && perf_job_is_counter(job))
		*job->event.live_set = job->sampler->serial;
	swap_set(sampling, &sampling->sampler, &job->sampler);
}

static void publish_scope(struct sampling *sampling)
{
	core_status(sampling->core,
		    (struct status){ SOURCE_SCOPE,
				     sampling->has_ended ? STATE_ENDED : STATE_RUNNING,
				     .summary = sampling->description });
}

static void add_member(struct sampling *sampling, uint32_t pid)
{
	map_insert(&sampling->members, pid);
	/* Open its files now: it may not be there by its first sample. */
	process_table_get(&sampling->resolver->processes, pid);
}

static void adopt_scope(struct sampling *sampling, struct perf_job *job)
{
	const u32_vec *cpus = &sampling->core->config->cpus;
	text_buffer description = { 0 };
	char *scope = scope_describe(&job->scope);

	text_append(&description, "%s", scope);
	for (size_t i = 0; i < cpus->count; i++)
		text_append(&description, i ? ",%u" : " on CPU %u", cpus->items[i]);
	free(scope);
	free(sampling->description);
	sampling->description = text_finish(&description);
	scope_free(&sampling->scope);
	sampling->scope = scope_copy(&job->scope);
	sampling->has_ended = sampling->cannot_grow = false;
	sampling->resolver->may_repeat = !sampling_is_cpu_wide(sampling, &sampling->scope);

	/* What we know of processes that were not being followed is out of date. */
	process_table_distrust(&sampling->resolver->processes);
	map_free(&sampling->members);
	map_free(&sampling->search_ages);
	sampling->unwatched.count = 0;
	vec_foreach(pid, &job->pids)
		add_member(sampling, *pid);
	publish_scope(sampling);
}

static struct perf_job *job_create(struct sampling *sampling, const struct scope *scope,
				   u32_vec pids)
{
	struct perf_job *job = NEW(struct perf_job);

	*job = (struct perf_job){ .sampling = sampling,
				  .scope = scope_copy(scope),
				  .pids = pids,
				  .stack_size = FIRST_STACK_SIZE,
				  .event = sampling->event,
				  .generation = sampling->generation,
				  .rate = sampling_rate(sampling, scope),
				  .has_sampler = needs_sampler(sampling, scope),
				  .is_before_exec = scope->kind == SCOPE_COMMAND &&
						    sampling->core->is_starting };
	return job;
}

static void job_clear(struct perf_job *job)
{
	scope_free(&job->scope);
	vec_free(&job->pids);
}

static void start_next_job(struct sampling *sampling);

static void finish_job(void *argument)
{
	struct perf_job *job = argument;

	job_clear(job);
	job->sampling->is_busy = false;
	start_next_job(job->sampling);
}

static void adopt_cpus(struct sampling *sampling, struct perf_job *job)
{
	if (!job->failed) {
		swap_set(sampling, &sampling->tracker, &job->tracker);
		swap_sampler(sampling, job);
		process_table_distrust(&sampling->resolver->processes);
	}
	core_say(sampling->core, MESSAGE_PROBLEM, "CPUs have gone offline or come online; %s",
		 job->failed ? job->error.message : "a second of their samples may be missing");
}

/* Whatever sets are in the job afterwards are closed. */
static void adopt_sets(void *argument)
{
	struct perf_job *job = argument, *closing = NEW(struct perf_job);
	struct sampling *sampling = job->sampling;

	if (job->is_new_scope && job->failed) {
		core_refuse(sampling->core, &job->error);
	} else if (job->is_new_scope) {
		swap_set(sampling, &sampling->tracker, &job->tracker);
		swap_sampler(sampling, job);
		adopt_scope(sampling, job);
		if (sampling->is_supported)
			sampling_publish(sampling, NULL);
		sampling->observer.replaced(sampling->observer.context);
	} else if (job->is_new_cpus) {
		adopt_cpus(sampling, job);
	} else if (job->is_new_event) {
		swap_sampler(sampling, job);
		sampling->cannot_grow = false;
		if (job->failed && job->generation == sampling->generation)
			sampling_fail(sampling, &job->error);
	} else if (job->failed || job->sampler->rings.items[0].size <
					  FEWEST_SAMPLES_IN_A_RING * (size_t)job->stack_size) {
		sampling->cannot_grow = true;
		core_say(sampling->core, MESSAGE_INFO,
			 "deep stacks stay truncated, for want of locked memory or descriptors; "
			 "raise `ulimit -l` and `ulimit -n`");
	} else {
		swap_sampler(sampling, job);
		core_say(sampling->core, MESSAGE_DEBUG,
			 "stacks are deep: now copying up to %u kB of each",
			 job->stack_size / 1024);
	}
	sampling->catch_up_until = job->is_new_scope || job->is_before_exec ? 0 : clock_now();
	sampling->resolver->unwound = sampling->resolver->out_of_bytes = 0;
	*closing = (struct perf_job){ .tracker = job->tracker, .sampler = job->sampler };
	core_submit(sampling->core, WORKER_PERF, closing, perf_job_close, NULL);
	finish_job(job);
}

static void finish_extending(void *argument)
{
	struct perf_job *job = argument;

	if (job->failed)
		core_say(job->sampling->core, MESSAGE_PROBLEM,
			 "a new process is not being sampled: %s", job->error.message);
	finish_job(job);
}

static void open_nothing(UNUSED void *job)
{
}

static bool should_grow(const struct sampling *sampling)
{
	const struct resolver *resolver = sampling->resolver;

	return resolver->out_of_bytes >= GROW_AFTER &&
	       resolver->out_of_bytes * GROW_ONE_IN >= resolver->unwound && sampling->sampler &&
	       !sampling->cannot_grow && !sampling->sampler->program &&
	       sampling->sampler->attr.sample_stack_user < LARGEST_STACK_SIZE;
}

static void start_next_job(struct sampling *sampling)
{
	struct perf_job *job;

	if (sampling->is_busy || sampling->is_stopping)
		return;
	if (sampling->next_scope) {
		job = job_create(sampling, sampling->next_scope,
				 scope_members(sampling->next_scope, NULL));
		job->is_new_scope = true;
		scope_free(sampling->next_scope);
		free(sampling->next_scope);
		sampling->next_scope = NULL;
		core_submit(sampling->core, WORKER_PERF, job,
			    sampling->is_supported ? perf_job_open : open_nothing, adopt_sets);
	} else if (sampling->sampler_generation != sampling->generation) {
		job = job_create(sampling, &sampling->scope, sampling_members(sampling));
		job->is_new_event = true;
		sampling->sampler_generation = sampling->generation;
		sampling->catch_up_until = NEVER;
		core_submit(sampling->core, WORKER_PERF, job, perf_job_open, adopt_sets);
	} else if (sampling->has_new_cpus) {
		job = job_create(sampling, &sampling->scope, sampling_members(sampling));
		job->is_new_cpus = true;
		sampling->has_new_cpus = false;
		sampling->catch_up_until = NEVER;
		core_submit(sampling->core, WORKER_PERF, job, perf_job_open, adopt_sets);
	} else if (should_grow(sampling)) {
		job = job_create(sampling, &sampling->scope, sampling_members(sampling));
		job->stack_size =
			MIN(2 * sampling->sampler->attr.sample_stack_user, LARGEST_STACK_SIZE);
		sampling->catch_up_until = NEVER;
		core_submit(sampling->core, WORKER_PERF, job, perf_job_open, adopt_sets);
	} else if (sampling->unwatched.count) {
		job = job_create(sampling, &sampling->scope, sampling->unwatched);
		job->tracker = sampling->tracker;
		job->sampler = sampling->sampler;
		sampling->unwatched = (u32_vec){ 0 };
		core_submit(sampling->core, WORKER_PERF, job, perf_job_extend, finish_extending);
	} else {
		return;
	}
	sampling->is_busy = true;
}

static void join(struct sampling *sampling, uint32_t pid, bool forked, bool needs_events)
{
	add_member(sampling, pid);
	if (needs_events && !sampling_is_cpu_wide(sampling, &sampling->scope))
		vec_push(&sampling->unwatched, pid);
	sampling->observer.joined(sampling->observer.context, pid, forked);
}

static void handle_record(void *context, struct record *record)
{
	struct sampling *sampling = context;
	uint32_t pid = record->pid;
	bool is_child =
		record->kind == RECORD_FORK && map_find(&sampling->members, record->parent.pid);
	/* Only a descendant can have inherited our events, even if its fork was lost. */
	bool is_sampled = record->kind == RECORD_SAMPLE && sampling->sampler &&
			  record->sample.set_serial == sampling->sampler->serial &&
			  sampling->resolver->may_repeat;
	bool may_have_missed_events = is_child && record->time < sampling->catch_up_until;

	if (record->kind == RECORD_SAMPLE && (record->time < sampling->core->emitter.origin ||
					      record->time > sampling->core->emitter.end)) {
		free(record);
		return;
	}
	if (record->kind == RECORD_COUNTED_STACK)
		record->sample.counted.is_in_scope = sampling_covers(sampling, pid);
	resolver_add(sampling->resolver, record);
	if ((is_child || is_sampled) && pid && pid <= LARGEST_PID &&
	    !map_find(&sampling->members, pid))
		join(sampling, pid, true, may_have_missed_events);
	start_next_job(sampling);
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

void sampling_start(struct sampling *sampling, struct core *core, struct resolver *resolver,
		    struct scope_observer observer)
{
	const struct engine_config *config = core->config;
	struct perf_job *job;
	struct error error;

	*sampling = (struct sampling){
		core, resolver, record_reader_create(&core->jobs.mailbox, handle_record, sampling),
		.observer = observer, .awaits_event = config->event
	};
	sampling->cpu_epoch = procfs_cpu_epoch();
	sampling->is_supported = perf_check_support(&sampling->support, &error);

	bool only_own = config->scope_is_default && sampling->is_supported &&
			!sampling->support.sees_system;
	const struct scope *scope =
		only_own ? &(struct scope){ .kind = SCOPE_USER } : &config->scope;
	sampling->sees_cgroup = scope->kind == SCOPE_CGROUP && perf_can_watch_cgroup(scope->name);
	job = job_create(sampling, scope, scope_members(scope, NULL));
	job->is_new_scope = true;
	if (!procfs_check(&job->error) || !check_cpus(&config->cpus, &job->error) ||
	    (config->rate != DEFAULT_RATE &&
	     !perf_check_rate(&sampling->support, config->rate, &job->error))) {
		job->failed = true;
	} else if (!sampling->is_supported) {
		job->failed = true;
		job->error = error;
	} else {
		perf_job_open(job);
	}
	swap_set(sampling, &sampling->tracker, &job->tracker);
	swap_set(sampling, &sampling->sampler, &job->sampler);
	adopt_scope(sampling, job);
	sampling_publish(sampling, job->failed ? job->error.message : NULL);
	if (job->failed && (config->rate || job->error.bad_request))
		core_refuse(core, &job->error);
	if (sampling->sampler && scope->kind == SCOPE_CGROUP && !sampling->sees_cgroup)
		core_say(core, MESSAGE_INFO,
			 "this cgroup cannot be sampled as a whole, which takes root and the "
			 "perf_event controller; a process that is moved into it may be missed for "
			 "a second");
	if (sampling->tracker && config->rate && !sampling->support.sees_kernel)
		core_say(core, MESSAGE_INFO, "time in the kernel is not sampled; to see it, %s",
			 perf_privilege_advice(1));
	job_clear(job);
	free(job);
}

void sampling_stop(struct sampling *sampling)
{
	struct perf_set **sets[] = { &sampling->sampler, &sampling->tracker };

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		struct perf_set *old = NULL;

		if (*sets[i])
			perf_set_disable(*sets[i]);
		swap_set(sampling, sets[i], &old);
		perf_set_destroy(old);
	}
	record_reader_stop(sampling->reader);
}

void sampling_free(struct sampling *sampling)
{
	record_reader_destroy(sampling->reader);
	if (sampling->next_scope)
		scope_free(sampling->next_scope);
	free(sampling->next_scope);
	scope_free(&sampling->scope);
	free(sampling->description);
	map_free(&sampling->members);
	map_free(&sampling->search_ages);
	vec_free(&sampling->unwatched);
}

bool sampling_parse_scope(const struct sampling *sampling, const char *text, struct scope *scope,
			  struct error *error)
{
	if (*text && strcmp(text, "all") != 0)
		return scope_from_pids(scope, text, error) &&
		       (!u32_vec_has(&scope->pids, (uint32_t)getpid()) ||
			error_reject(error, "PID %d is functop itself; watch it from a second one",
				     getpid()));
	scope->kind = sampling->is_supported && !sampling->support.sees_system ? SCOPE_USER
									       : SCOPE_SYSTEM;
	return true;
}

void sampling_change_scope(struct sampling *sampling, const char *text)
{
	struct scope scope = { 0 };
	struct error error;

	if (!sampling_parse_scope(sampling, text, &scope, &error)) {
		core_refuse(sampling->core, &error);
		scope_free(&scope);
		return;
	}
	if (sampling->next_scope)
		scope_free(sampling->next_scope);
	free(sampling->next_scope);
	sampling->next_scope = xmemdup(&scope, sizeof(scope));
	start_next_job(sampling);
}

void sampling_change_event(struct sampling *sampling, const struct sampled_event *event)
{
	if (sampling->sampler)
		sampling->sampler->valid_until =
			MIN((uint64_t)sampling->sampler->valid_until, clock_now());
	if (event->live_set)
		*event->live_set = 0;
	sampling->event = *event;
	sampling->generation++;
	sampling->qualities = 0;
	sampling->awaits_event = false;
	sampling->resolver->trims_tracepoints =
		event->spec.family == FAMILY_TRACEPOINT || event_spec_has_waits(&event->spec);
	sampling_publish(sampling, NULL);
	start_next_job(sampling);
}

bool sampling_covers(const struct sampling *sampling, uint32_t pid)
{
	return sampling->scope.kind == SCOPE_SYSTEM || map_find(&sampling->members, pid);
}

u32_vec sampling_members(const struct sampling *sampling)
{
	u32_vec pids = { 0 };

	map_foreach(member, &sampling->members)
		vec_push(&pids, (uint32_t)member->key);
	return pids;
}

void sampling_find_exits(struct sampling *sampling)
{
	if (!sampling->tracker)
		process_table_distrust(&sampling->resolver->processes);
	process_table_sweep(&sampling->resolver->processes);
}

void sampling_update(struct sampling *sampling)
{
	const struct process_table *table = &sampling->resolver->processes;
	u32_vec pids = sampling_members(sampling);
	uint64_t epoch = procfs_cpu_epoch();

	/* A CPU that has been offline has lost its events for good, and a new one has none. */
	sampling->has_new_cpus |= sampling->tracker && epoch != sampling->cpu_epoch;
	sampling->cpu_epoch = epoch;
	if (!sampling->is_busy) {
		perf_set_ask_for_losses(sampling->tracker);
		perf_set_ask_for_losses(sampling->sampler);
	}
	vec_foreach(pid, &pids) {
		const struct process *process = map_pointer(&table->processes, *pid);

		if (!process || process->has_exited)
			map_remove(&sampling->members, *pid);
	}
	vec_free(&pids);

	if (scope_is_open(&sampling->scope)) {
		pids = scope_members(&sampling->scope, &sampling->search_ages);
		vec_foreach(pid, &pids)
			if (!map_find(&sampling->members, *pid) && procfs_is_alive(*pid))
				join(sampling, *pid, false, true);
		vec_free(&pids);
	} else if (sampling->scope.kind != SCOPE_SYSTEM) {
		sampling->has_ended = !sampling->members.count;
	}
	publish_scope(sampling);
	start_next_job(sampling);
}
