#include "engine/live.h"

#include "base/clock.h"
#include "base/file.h"
#include "sources/ftrace/ftrace_journal.h"
#include "sources/proc_profile/proc_profile.h"

#include <poll.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A little under a second, so that every tick on a whole second has one. */
#define SWEEP_INTERVAL (900 * MILLISECOND)

static void scope_replaced(void *context)
{
	struct live *live = context;

	live_reset(live);
	stack_counts_replace_scope(&live->counts);
	weighing_replace_scope(&live->weighing);
	probing_replace_scope(&live->probing);
	user_graph_replace_scope(&live->user_graph);
	tracing_follow_scope(&live->tracing, 0);
}

static void process_joined(void *context, uint32_t pid, bool forked)
{
	struct live *live = context;

	stack_counts_add_member(&live->counts, pid);
	weighing_add_process(&live->weighing, forked);
	probing_add_process(&live->probing);
	user_graph_add_process(&live->user_graph);
	if (!forked)
		tracing_follow_scope(&live->tracing, pid);
}

static void event_changed(void *live)
{
	live_reset(live);
}

uint64_t live_update(struct live *live)
{
	const struct tracing *tracing = &live->tracing;
	uint64_t deadline = tracing_update(&live->tracing);
	int sharers = !!live->probing.groups.count + !!live->user_graph.trees.count +
		      !!live->weighing.allocations + tracing->is_accounting;
	double budget = tracing->settings.budget / MAX(sharers, 1);
	uint64_t probing = probing_update(&live->probing, budget, tracing->suspended_since);
	uint64_t user_graph = user_graph_update(&live->user_graph, budget);
	uint64_t weighing = weighing_update(&live->weighing, budget, tracing->suspended_since);

	tracing_share_budget(&live->tracing, budget);
	deadline = MIN(deadline, weighing);
	if (tracing->suspended_since && !tracing->driver.is_busy && !tracing->driver.claim &&
	    !core_is_busy(live->core, WORKER_PROBES))
		file_signal(tracing->let_go_signal);
	return MIN(deadline, MIN(probing, user_graph));
}

static bool serve_once(struct live *live, int interrupt)
{
	bool is_interrupted = jobs_serve(&live->core->jobs, live_update(live), interrupt);

	live_update(live);
	return is_interrupted;
}

static void emit_session(struct core *core)
{
	struct utsname system = { 0 };

	uname(&system);
	emit(&core->emitter,
	     (struct event){ EVENT_SESSION,
			     .session = { clock_read(CLOCK_REALTIME), system.nodename,
					  system.release, system.machine } });
}

static struct tick read_totals(const struct live *live)
{
	const struct scope *scope = &live->sampling.scope;
	struct tick totals = { .own_cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID) };

	if (scope->kind == SCOPE_SYSTEM)
		procfs_cpu_times(&live->cpus, &totals.idle_cpu, &totals.all_cpu);
	return totals;
}

static void repair_tracefs(struct core *core)
{
	struct error error;
	int repaired = journal_repair_orphans(&error);

	if (repaired < 0)
		core_say(core, MESSAGE_PROBLEM,
			 "an earlier functop was killed while tracing, and tracefs cannot be put "
			 "back: %s",
			 error.message);
	else if (repaired)
		core_say(core, MESSAGE_INFO,
			 "an earlier functop was killed while tracing; tracefs has been put back");
}

/* Ticks are not told apart by process or CPU, so they can stand in only for the whole system. */
static void fall_back_on_ticks(struct live *live)
{
	const struct engine_config *config = live->core->config;
	struct error error;

	if (live->sampling.is_supported || !config->rate || config->event ||
	    live->sampling.scope.kind != SCOPE_SYSTEM || config->cpus.count ||
	    access(PROC_PROFILE_PATH, F_OK))
		return;
	live->ticks = ticks_open(live->core, false, &error);
	core_say(live->core, live->ticks ? MESSAGE_INFO : MESSAGE_PROBLEM, "%s",
		 live->ticks
			 ? "there are no perf events, so these are the ticks of " PROC_PROFILE_PATH
			   ": kernel code only, and no callers"
			 : error.message);
}

/* Last of all sources, since what it counts while others are being armed is counted too. */
static void start_event(struct live *live)
{
	struct core *core = live->core;

	if (!core->config->event || core->rejection.bad_request || live->sampling.has_failed)
		return;
	weighing_request(&live->weighing, core->config->event);
	for (live_update(live);
	     !jobs_are_stuck(&core->jobs, &core_queues[WORKER_PROBES]) &&
	     (!weighing_is_settled(&live->weighing) || core_is_busy(core, WORKER_PERF) ||
	      core_is_busy(core, WORKER_PROBES));
	     live_update(live))
		serve_once(live, -1);
}

void live_start(struct live *live, struct core *core, struct profile *profile)
{
	const struct engine_config *config = core->config;
	bool has_kernel_files =
		config->paths.kernel_files.vmlinux || config->paths.kernel_files.map;

	*live = (struct live){ .core = core, .profile = profile, .pruner.limits = LIVE_LIMITS };
	core->is_starting = true;
	repair_tracefs(core);
	resolver_init(&live->resolver, &core->resolving,
		      (struct stack_observer){ &live->counts, stack_counts_learn_stack,
					       stack_counts_note_file });
	/* A recording has to hold them; a screen can wait until they are looked at. */
	live->resolver.wants_inlines =
		config->recording || config->query.views & VIEW_BIT(VIEW_STACKS);
	stack_counts_init(&live->counts, core, &live->sampling);
	live->weighing = (struct weighing){ .counts = &live->counts,
					    .reset = event_changed,
					    .context = live };
	probing_init(&live->probing, &live->counts);
	tracing_init(&live->tracing, core, &live->sampling);
	user_graph_init(&live->user_graph, &live->counts, &live->tracing);
	sampling_start(&live->sampling, core, &live->resolver,
		       (struct scope_observer){ live, scope_replaced, process_joined });
	fall_back_on_ticks(live);
	if (has_kernel_files)
		kernel_names_load(&live->resolver.kernel);
	vec_foreach(request, &config->requests)
		if (!core->rejection.bad_request)
			live_set(live, request->setting, request->text);

	/* So that the pane can say at once what it needs. For root that takes work, and waits for a
	 * key. */
	if (config->has_screen && geteuid())
		tracing_load_lists(&live->tracing);
	live_update(live);
	while (!core->rejection.bad_request &&
	       (core_is_busy(core, WORKER_PROBES) || !tracing_is_settled(&live->tracing) ||
		(has_kernel_files && !live->resolver.kernel.is_loaded &&
		 !jobs_are_stuck(&core->jobs, &kallsyms_queue))))
		serve_once(live, -1);
	start_event(live);
	core->is_starting = false;
	core->emitter.origin = clock_now();
	weighing_begin(&live->weighing);
	emit_session(core);
	emitter_limit(&core->emitter, LIVE_LIMITS,
		      &profile->counts.total.counters[COUNTER_SAMPLE_WEIGHT]);

	if (config->cpus.count)
		vec_append(&live->cpus, config->cpus.items, config->cpus.count);
	else
		live->cpus = procfs_online_cpus();
	live->totals = read_totals(live);
}

void live_set(struct live *live, enum setting setting, const char *text)
{
	if (setting == SETTING_PIDS)
		sampling_change_scope(&live->sampling, text);
	else if (setting == SETTING_EVENT)
		weighing_request(&live->weighing, text);
	else if (setting < SETTING_USER_ROOT)
		probing_request(&live->probing, setting, text);
	else if (setting < SETTING_ROOTS)
		user_graph_request(&live->user_graph, setting, text);
	else
		tracing_request(&live->tracing, setting, text);
}

char *live_get(const struct live *live, enum setting setting)
{
	const struct scope *scope = &live->sampling.scope;
	text_buffer pids = { 0 };

	if (setting == SETTING_DEPTH && live->user_graph.trees.count &&
	    !live->tracing.settings.mode && !live->tracing.settings.has_depth)
		return xasprintf("%u", live->user_graph.context.depth);
	if (setting >= SETTING_ROOTS)
		return trace_settings_get(&live->tracing.settings, setting);
	if (setting == SETTING_PROBE || setting == SETTING_UNPROBE)
		return probing_describe(&live->probing, setting == SETTING_UNPROBE);
	if (setting == SETTING_USER_ROOT)
		return user_graph_describe(&live->user_graph);
	if (setting == SETTING_EVENT)
		return event_spec_text(&live->weighing.spec);
	if (setting != SETTING_PIDS)
		return xstrdup("");
	vec_foreach(pid, &scope->pids)
		if (map_find(&live->sampling.members, *pid))
			text_append(&pids, "%s%u", pids.count ? " " : "", *pid);
	return text_finish(&pids);
}

static void emit_tick(struct live *live, uint64_t time, struct tick totals)
{
	struct tick before = live->totals;
	struct tick tick = { totals.own_cpu - before.own_cpu, tracing_report(&live->tracing, time),
			     0, 0 };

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
	stack_counts_collect(&live->counts);
	tick.tracing_cpu +=
		probing_report(&live->probing, time) + user_graph_report(&live->user_graph, time);
	tick.tracing_cpu += weighing_report(&live->weighing, time);
	emit(&live->core->emitter, (struct event){ EVENT_TICK, time, .tick = tick });
}

static void publish_progress(struct live *live)
{
	char *progress = file_names_progress(&live->resolver.files);

	core_status(live->core,
		    (struct status){ SOURCE_SYMBOLS, progress ? STATE_RUNNING : STATE_OFF,
				     .summary = progress });
	free(progress);
}

void live_tick(struct live *live, uint64_t time)
{
	/* When everything has exited the clock stops, so that the last profile stays on screen. */
	bool has_ended = live->sampling.has_ended && live->profile->counts.now >= live->ended_at;
	bool sweeps = !live->sampling.has_ended && time - live->last_sweep >= SWEEP_INTERVAL;

	if (live->ticks)
		ticks_update(live->ticks);
	if (sweeps)
		sampling_find_exits(&live->sampling);
	record_reader_drain(live->sampling.reader);
	mailbox_deliver(&live->core->jobs.mailbox);
	publish_progress(live);
	if (!has_ended || !tracing_is_settled(&live->tracing) || live->resolver.waiting.count)
		emit_tick(live, time, read_totals(live));
	if (sweeps) {
		live->last_sweep = time;
		sampling_update(&live->sampling);
		/* One more tick, for what the sources still hold. */
		live->ended_at = core_now(live->core);
	}
	resolver_update_names(&live->resolver, false);
}

void live_reset(struct live *live)
{
	uint64_t now = core_now(live->core);

	/* Hits so far belong to the time before. */
	stack_counts_collect(&live->counts);
	probing_report(&live->probing, now);
	user_graph_report(&live->user_graph, now);
	probing_forget_counts(&live->probing);
	user_graph_forget_counts(&live->user_graph);
	weighing_forget(&live->weighing);
	tracing_forget_counts(&live->tracing);
	profile_reset(live->profile, now);
}

static void abandon_names(struct live *live)
{
	live->core->jobs.are_abandoned = true;
	live->resolver.files.progress.cancelled = true;
	live->resolver.wants_inlines = false;
}

static void finish_jobs(struct live *live, int interrupt)
{
	struct core *core = live->core;

	live_update(live);
	for (resolver_update_inlines(&live->resolver); jobs_are_pending(&core->jobs, NULL);
	     resolver_update_inlines(&live->resolver))
		if (serve_once(live, core->jobs.are_abandoned ? -1 : interrupt))
			abandon_names(live);
}

void live_stop(struct live *live, bool wait_for_names, int interrupt)
{
	struct core *core = live->core;
	/* What follows lies outside the session, so its cost would inflate the share. */
	struct tick totals = read_totals(live);

	core->emitter.end = clock_now();
	core->jobs.is_closing = true;
	if (!wait_for_names)
		abandon_names(live);
	live->sampling.is_stopping = live->tracing.is_stopping = true;
	weighing_stop(&live->weighing);
	probing_stop(&live->probing);
	user_graph_stop(&live->user_graph);
	tracing_update(&live->tracing);
	while (core_is_busy(core, WORKER_PERF) || core_is_busy(core, WORKER_PROBES))
		serve_once(live, -1);
	sampling_stop(&live->sampling);
	if (live->ticks)
		ticks_stop(live->ticks);

	mailbox_deliver(&core->jobs.mailbox);
	finish_jobs(live, interrupt);
	if (!core->jobs.are_abandoned) {
		resolver_update_names(&live->resolver, true);
		finish_jobs(live, interrupt);
	}
	publish_progress(live);
	emit_tick(live, core_now(core), totals);
}

void live_free(struct live *live)
{
	ticks_destroy(live->ticks);
	user_graph_free(&live->user_graph);
	tracing_free(&live->tracing);
	weighing_free(&live->weighing);
	probing_free(&live->probing);
	sampling_free(&live->sampling);
	stack_counts_free(&live->counts);
	resolver_free(&live->resolver);
	pruner_free(&live->pruner);
	vec_free(&live->cpus);
}
