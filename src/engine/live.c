#include "engine/live.h"

#include "base/clock.h"
#include "base/file.h"
#include "bpf_host/kernel_lookup.h"
#include "session/uprobes/probe_set.h"
#include "sources/sources.h"

#include <sys/utsname.h>

/* A little under a second, so that every tick on a whole second has one. */
#define SWEEP_INTERVAL (900 * MILLISECOND)
/* A signal that was meant to end the session may come just after it has ended by itself. */
#define LEAST_TIME_FOR_NAMES SECOND
/* A runtime soon frees or moves what its stacks point to, so they do not wait for a tick. */
#define HASTY_DRAIN_INTERVAL (25 * MILLISECOND)
#define HASTE_LASTS (2 * SECOND)
/* No longer, since a process that is met late may have gone, and its mappings with it. */
#define GATHERING_TIME (200 * MILLISECOND)

static void reset(struct session *session)
{
	uint64_t now = session_now(session);

	/* Hits so far belong to the time before. */
	stack_counts_reset(session->counts);
	probe_sets_update(session, true);
	budget_reset(&session->budget);
	session->watch->roster.has_missed = false;
	session->watch->has_lost_suspended = session->watch->has_lost_awake = false;
	probe_sets_forget(session);
	tell_sources(session, reset);
	profile_reset(session->profile, now);
}

static void scope_replaced(struct session *session)
{
	budget_forgive(&session->budget);
	reset(session);
	scope_usage_restart(session->usage);
	stack_counts_replace_scope(session->counts);
	probe_sets_replace_scope(session);
	frame_readers_look_ahead(session->readers);
	tell_sources(session, scope_replaced);
}

static void process_joined(struct session *session, uint32_t pid, bool is_forked)
{
	probe_sets_add_process(session);
	tell_sources(session, process_joined, pid, is_forked);
}

static bool are_settled(const struct session *session)
{
	vec_foreach(source, &session->sources)
		if (source->ops->is_settled && !source->ops->is_settled(source->self))
			return false;
	return true;
}

/* To wake up for a few samples, with cold caches, costs more than to count them. */
static uint64_t gathering_time(const struct live *live, uint64_t now)
{
	const struct session *session = live->session;

	if (session->config->keeps_only_recent && now >= live->next_drain)
		return SECOND;
	return session->resolver.processes.runtimes.last_haste ? HASTY_DRAIN_INTERVAL
							       : GATHERING_TIME;
}

/* Returns by when it must be called again. */
static uint64_t hurry_records(struct live *live)
{
	struct session *session = live->session;
	uint64_t now = clock_now();

	resolver_catch_up(&session->resolver);
	if (session->is_stopping)
		return NEVER;
	record_reader_gather_for(live->watch.reader, gathering_time(live, now));
	if (now > session->resolver.processes.runtimes.last_haste + HASTE_LASTS)
		return NEVER;
	if (now >= live->next_drain) {
		record_reader_drain(live->watch.reader);
		live->next_drain = now + HASTY_DRAIN_INTERVAL;
	}
	return live->next_drain;
}

uint64_t live_update(struct live *live)
{
	struct session *session = live->session;
	uint64_t next_drain = hurry_records(live), deadline = scope_usage_update(&live->usage);

	vec_foreach(source, &session->sources) {
		uint64_t own = source->ops->update ? source->ops->update(source->self) : NEVER;

		deadline = MIN(deadline, own);
	}

	uint64_t next_look = probe_sets_update(session, false);
	if (session->is_suspended && are_settled(session) &&
	    !bpf_programs_are_busy(session->programs))
		file_signal(live->let_go_signal);
	return MIN(MIN(deadline, next_look), next_drain);
}

/* `interrupt` is heeded only from `not_before` on. */
static bool serve_once(struct live *live, int interrupt, uint64_t not_before)
{
	uint64_t deadline = live_update(live);
	bool is_early = clock_now() < not_before;
	bool is_interrupted =
		jobs_serve(&live->session->jobs, is_early ? MIN(deadline, not_before) : deadline,
			   is_early ? -1 : interrupt);

	live_update(live);
	return is_interrupted;
}

static void emit_session(struct session *session)
{
	struct utsname system = { 0 };

	uname(&system);
	emit(&session->emitter,
	     (struct event){ EVENT_SESSION,
			     .session = { clock_read(CLOCK_REALTIME), system.nodename,
					  system.release, system.machine } });
}

static struct tick read_totals(const struct live *live)
{
	const struct scope *scope = &live->watch.scope;
	struct cpu_times times = scope->kind == SCOPE_SYSTEM ? procfs_cpu_times(&live->cpus)
							     : (struct cpu_times){ 0 };

	return (struct tick){ clock_read(CLOCK_PROCESS_CPUTIME_ID), .idle_cpu = times.idle,
			      .all_cpu = times.all };
}

static bool is_changing_the_kernel(const struct session *session)
{
	return jobs_are_pending(&session->jobs, &perf_queue) ||
	       bpf_programs_are_busy(session->programs);
}

static void wait_until_armed(struct live *live)
{
	const struct session *session = live->session;
	const struct kernel_names *kernel = &session->resolver.kernel;
	const struct kernel_symbol_files *files = &session->config->paths.kernel_files;

	live_update(live);
	while (!session->rejection.bad_request &&
	       (is_changing_the_kernel(session) || !are_settled(session) ||
		jobs_are_pending(&session->jobs, &runtime_queue) ||
		(session->resolver.processes.runtimes.last_haste &&
		 jobs_are_pending(&session->jobs, &loader_queue)) ||
		((files->vmlinux || files->map) && !kernel->is_loaded &&
		 !jobs_are_stuck(&session->jobs, &kallsyms_queue))))
		serve_once(live, -1, 0);
}

static void refuse(void *session, const struct error *error)
{
	session_refuse(session, error);
}

static void create_sources(struct live *live)
{
	struct session *session = live->session;

	session->resolving = (struct resolve_context){
		&session->jobs,
		&session->emitter,
		&session->config->paths,
		refuse,
		session,
		.kernel_lookup = { kernel_lookup_open, kernel_lookup_learn, kernel_lookup_close },
		.closes_dwarf = session->config->keeps_only_recent,
		.reads_runtimes = !session->config->skips_runtimes,
		.reader = frame_readers_ops(&live->readers)
	};
	session->budget = (struct budget){ &session->emitter, DEFAULT_BUDGET, .capacity = 1 };
	session->watch = &live->watch;
	session->programs = &live->programs;
	session->readers = &live->readers;
	session->counts = &live->counts;
	session->usage = &live->usage;
	session->prepare_stack = stack_counts_prepare;
	session->reset = reset;
	session->scope_replaced = scope_replaced;
	session->process_joined = process_joined;
	resolver_init(&session->resolver, &session->resolving,
		      (struct stack_observer){ &live->counts, stack_counts_learn_stack,
					       stack_counts_note_file, stack_counts_still_sleeps });
	bpf_programs_init(&live->programs, session);
	scope_watch_start(&live->watch, session);
	frame_readers_look_ahead(&live->readers);
	for (const struct source_ops *const *ops = source_table; *ops; ops++) {
		void *self = (*ops)->create(session);

		if (self)
			vec_push(&session->sources, { *ops, self });
	}
}

void live_start(struct live *live, struct session *session, const struct request *requests,
		size_t request_count)
{
	const struct session_config *config = session->config;

	*live = (struct live){ session, .counts.session = session, .usage.session = session,
			       .readers.session = session, .let_go_signal = file_create_signal() };
	session->is_starting = true;
	create_sources(live);
	if (config->paths.kernel_files.vmlinux || config->paths.kernel_files.map)
		kernel_names_load(&session->resolver.kernel);
	for (size_t i = 0; i < request_count && !session->rejection.bad_request; i++)
		live_set(live, &requests[i]);
	wait_until_armed(live);
	if (!session->rejection.bad_request)
		tell_sources(session, start_last);
	wait_until_armed(live);

	session->is_starting = false;
	session->emitter.origin = clock_now();
	emit_session(session);
	emitter_limit(&session->emitter, LIVE_LIMITS,
		      &session->profile->counts.total.counters[COUNTER_SAMPLE_WEIGHT]);
	live_update(live);
	if (config->cpus.count)
		vec_append(&live->cpus, config->cpus.items, config->cpus.count);
	else
		live->cpus = procfs_online_cpus();
	live->totals = read_totals(live);
	session->budget.unreported_cost = 0;
	scope_usage_restart(&live->usage);
}

static const struct source_instance *source_of(const struct session *session, enum setting setting)
{
	const struct source_instance *source = session->sources.items;

	while (!(source->ops->settings & SETTING_BIT(setting)))
		source++;
	return source;
}

/* At the prompt for roots, a program's function needs no IMAGE: before it. */
static enum setting setting_meant(const struct session *session, enum setting setting,
				  const char *text)
{
	return setting == SETTING_ROOTS && !session->is_starting &&
			       session_has_only_user_function(session, text)
		       ? SETTING_USER_ROOT
		       : setting;
}

void live_set(struct live *live, const struct request *request)
{
	struct request meant = *request;

	meant.setting = setting_meant(live->session, request->setting, request->text);

	const struct source_instance *source = source_of(live->session, meant.setting);
	source->ops->set(source->self, &meant);
}

struct completion live_complete(struct live *live, enum setting setting, const char *text)
{
	enum setting meant = setting_meant(live->session, setting, text);
	const struct source_instance *source = source_of(live->session, meant);
	struct offers offers = offers_start(meant, text);

	/* Pasted text asks once for each character, which must not pass for a stall. */
	live_update(live);
	source->ops->complete(source->self, &offers);
	offers.completion.setting = setting;
	return offers_finish(&offers);
}

static void emit_tick(struct live *live, uint64_t time, struct tick totals)
{
	struct session *session = live->session;
	struct tick before = live->totals, tick = { .own_cpu = totals.own_cpu - before.own_cpu };

	/* Neither holds across a change of scope. A CPU that is back brings all of its past. */
	if (before.all_cpu && totals.all_cpu > before.all_cpu &&
	    totals.all_cpu - before.all_cpu <=
		    2 * (time - live->last_tick + SECOND) * live->cpus.count) {
		tick.all_cpu = totals.all_cpu - before.all_cpu;
		tick.idle_cpu =
			MIN(totals.idle_cpu - MIN(before.idle_cpu, totals.idle_cpu), tick.all_cpu);
	}
	live->totals = totals;
	live->last_tick = time;
	roster_update(&live->watch.roster);
	stack_counts_collect(&live->counts);
	stack_counts_expire(&live->counts);
	probe_sets_update(session, true);
	budget_flush(&session->budget, time);
	tell_sources(session, flush, time);
	tick.tracing_cpu = session->budget.unreported_cost;
	session->budget.unreported_cost = 0;
	scope_usage_report(&live->usage, &tick);
	emit(&session->emitter, (struct event){ EVENT_TICK, time, .tick = tick });
}

static void publish_progress(struct live *live)
{
	char *progress = file_names_progress(&live->session->resolver.files);

	session_status(live->session,
		       (struct status){ SOURCE_SYMBOLS, progress ? STATE_RUNNING : STATE_OFF,
					.summary = progress });
	free(progress);
}

void live_tick(struct live *live, uint64_t time)
{
	struct session *session = live->session;
	/* When everything has exited the clock stops, so that the last profile stays on screen. */
	bool has_ended = live->watch.has_ended && session->profile->counts.now >= live->ended_at;
	bool sweeps = time - live->last_sweep >= SWEEP_INTERVAL;

	if (sweeps)
		scope_watch_search(&live->watch);
	record_reader_drain(live->watch.reader);
	mailbox_deliver(&session->jobs.mailbox);
	resolver_catch_up(&session->resolver);
	publish_progress(live);
	if (!has_ended || !are_settled(session) || session->resolver.waiting.count)
		emit_tick(live, time, read_totals(live));
	if (sweeps) {
		live->last_sweep = time;
		/* One more tick, for what the sources still hold. */
		if (!live->watch.has_ended)
			live->ended_at = session_now(session);
		scope_watch_update(&live->watch);
		bpf_programs_let_go_of_files(session->programs);
	}
	resolver_update_names(&session->resolver, false);
}

static void abandon_names(struct live *live)
{
	live->session->jobs.are_abandoned = true;
	live->session->resolver.files.progress.cancelled = true;
	live->session->resolver.wants_inlines = false;
}

static void finish_jobs(struct live *live, int interrupt)
{
	struct session *session = live->session;

	live_update(live);
	for (resolver_update_inlines(&session->resolver); jobs_are_pending(&session->jobs, NULL);
	     resolver_update_inlines(&session->resolver))
		if (serve_once(live, session->jobs.are_abandoned ? -1 : interrupt,
			       session->emitter.end + LEAST_TIME_FOR_NAMES))
			abandon_names(live);
}

void live_stop(struct live *live, bool wait_for_names, int interrupt)
{
	struct session *session = live->session;
	/* What follows lies outside the session, so its cost would inflate the share. */
	struct tick totals = read_totals(live);

	session->emitter.end = clock_now();
	scope_usage_read(&live->usage);
	session->jobs.is_closing = true;
	if (!wait_for_names)
		abandon_names(live);
	session->is_stopping = true;
	tell_sources(session, stop);
	live_update(live);
	while (is_changing_the_kernel(session))
		serve_once(live, -1, 0);
	scope_watch_stop(&live->watch);

	mailbox_deliver(&session->jobs.mailbox);
	finish_jobs(live, interrupt);
	if (!session->jobs.are_abandoned) {
		resolver_update_names(&session->resolver, true);
		finish_jobs(live, interrupt);
	}
	publish_progress(live);
	emit_tick(live, session_now(session), totals);
}

void live_free(struct live *live)
{
	struct session *session = live->session;

	for (size_t i = session->sources.count; i--;)
		if (session->sources.items[i].ops->destroy)
			session->sources.items[i].ops->destroy(session->sources.items[i].self);
	vec_free(&session->sources);
	vec_free(&session->probe_sets);
	vec_free(&session->budget.accounts);
	scope_watch_free(&live->watch);
	stack_counts_free(&live->counts);
	scope_usage_free(&live->usage);
	bpf_programs_free(&live->programs);
	resolver_free(&session->resolver);
	frame_readers_free(&live->readers);
	vec_free(&live->cpus);
	file_close(&live->let_go_signal);
}
