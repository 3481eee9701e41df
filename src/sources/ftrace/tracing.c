#include "sources/ftrace/tracing.h"

#include "base/clock.h"
#include "base/file.h"
#include "sources/ftrace/trace_status.h"

#include <sys/eventfd.h>

#define POLL_INTERVAL (150 * MILLISECOND)
/* When the thread is awake anyway, polling this much early saves a wake-up. */
#define POLL_SLACK (100 * MILLISECOND)
#define HEARTBEAT_INTERVAL (500 * MILLISECOND)
#define WATCH_INTERVAL SECOND

/* What writing a record costs the kernel, for when it cannot be measured. */
enum {
	ASSUMED_RECORD_COST = 150
};

static enum ftrace_tracer tracer_for(const struct trace_settings *settings)
{
	return settings->mode == MODE_FLAT ? TRACER_FUNCTION : TRACER_GRAPH;
}

static uint64_t take_cost(struct tracing *tracing)
{
	struct trace_intake *intake = tracing->intake;
	struct ftrace_meter *meter = tracing->driver.meter;
	uint64_t cost =
		intake->cpu_time + (meter ? ftrace_meter_read(meter, &intake->kernel->symbols)
					  : intake->records * ASSUMED_RECORD_COST);

	intake->cpu_time = intake->records = 0;
	return cost;
}

/* Charges the time up to `now`, and `extra` CPU time, to the budget or to the burst. */
static void account(struct tracing *tracing, uint64_t now, uint64_t extra)
{
	if (!tracing->is_accounting)
		return;

	struct trace_intake *intake = tracing->intake;
	uint64_t cost = take_cost(tracing) + extra;
	/* A burst is short, and pays by putting off the next one. So learning never makes counts
	 * inexact. */
	bool is_burst = intake->narrows && tracing->is_wide && tracing->is_recording;

	tracing->unreported_cost += cost;
	budget_update(&tracing->budget, MAX(now, tracing->budget.updated), tracing->is_recording,
		      is_burst ? 0 : cost);
	if (is_burst)
		narrowing_update(&intake->narrowing, MAX(now, intake->narrowing.wide_since), cost,
				 tracing->budget.share);
}

static void flush(struct tracing *tracing, uint64_t time)
{
	trace_intake_flush(tracing->intake, time, budget_take_factor(&tracing->budget));
}

/* Time in which tracing is off for any reason but the budget is not made up for. */
static void end_accounting(struct tracing *tracing)
{
	if (tracing->is_accounting)
		flush(tracing, core_now(tracing->core));
	tracing->is_accounting = tracing->is_in_rest = tracing->budget.resting = false;
}

static void discard_proposal(struct tracing *tracing)
{
	if (tracing->proposed)
		trace_settings_free(tracing->proposed);
	free(tracing->proposed);
	tracing->proposed = NULL;
}

static void fail(struct tracing *tracing, const struct error *error)
{
	if (!tracing->failure || strcmp(tracing->failure, error->message) != 0)
		core_refuse(tracing->core, error);
	text_replace(&tracing->failure, error->message);
}

static void began_recording(struct tracing *tracing, const struct step_outcome *outcome)
{
	if (tracing->is_accounting) {
		/* The rest is over, so the slice before it can be scaled. */
		account(tracing, outcome->finished, outcome->cpu_time);
		flush(tracing, core_now(tracing->core));
	} else {
		take_cost(tracing);
		budget_init(&tracing->budget, tracing->settings.budget, outcome->finished);
	}
	tracing->is_accounting = tracing->is_recording = tracing->has_started = true;
	tracing->is_in_rest = false;
	/* The session has not begun yet. */
	if (tracing->core->is_starting && !tracing->needs_unhook)
		tracing->was_interrupted = false;
}

/* The change is part of a burst, and is paid for in the same way. */
static void changed_hooks(struct tracing *tracing, const struct step_outcome *outcome)
{
	uint64_t cost = take_cost(tracing) + outcome->cpu_time;

	tracing->unreported_cost += cost;
	if (!tracing->is_wide)
		narrowing_charge(&tracing->intake->narrowing, cost, tracing->budget.share);
}

/* Once the end of tracing is under way, a stall takes nothing from the counts. */
static bool is_over(const struct tracing *tracing)
{
	const struct trace_driver *driver = &tracing->driver;

	return !tracing_should_run(tracing) &&
	       (!driver->is_hooked || (driver->is_busy && driver->step == DRIVER_UNHOOK));
}

static void check_guardian(struct tracing *tracing)
{
	struct trace_driver *driver = &tracing->driver;
	enum guardian_news news = guardian_heartbeat(&driver->claim->guardian);
	struct error error;

	tracing->next_heartbeat = clock_now() + HEARTBEAT_INTERVAL;
	if (news == GUARDIAN_UNHOOKED && is_over(tracing)) {
		tracing->needs_unhook = true;
	} else if (news == GUARDIAN_UNHOOKED) {
		if (!tracing->was_interrupted && !tracing->core->is_starting)
			core_say(tracing->core, MESSAGE_PROBLEM,
				 "functop was stalled, so tracing was switched off for a while");
		tracing->needs_unhook = tracing->was_interrupted = true;
	} else if (news == GUARDIAN_GONE && !driver->is_busy && !tracing->failure &&
		   !ftrace_replace_guardian(driver->claim, &error)) {
		fail(tracing, &error);
	}
}

static void on_step(void *context, const struct step_outcome *outcome)
{
	struct tracing *tracing = context;

	if (outcome->step == DRIVER_UNHOOK ||
	    (outcome->step == DRIVER_HOOK && !tracing->driver.is_hooked)) {
		trace_intake_end(tracing->intake);
		account(tracing, outcome->finished, outcome->cpu_time);
		tracing->is_recording = false;
		if (!tracing->is_in_rest)
			end_accounting(tracing);
	}
	/* The first heartbeat arms the guardian, so it has to come before any hook. */
	if (outcome->step == DRIVER_CLAIM && !outcome->failed)
		check_guardian(tracing);
	/* Our own guardian is no stranger. */
	if (outcome->step == DRIVER_WATCH && outcome->failed) {
		check_guardian(tracing);
		if (tracing->needs_unhook)
			return;
	}

	if (outcome->step == DRIVER_LOAD) {
		tracing->wants_list = false;
		tracing->load_problem = outcome->failed ? outcome->error : (struct error){ 0 };
	} else if (outcome->failed) {
		if (outcome->step == DRIVER_RELEASE)
			error_format(
				&tracing->leftovers, false,
				"tracefs is not as it was: %s. The next functop will try again",
				outcome->error.message);
		fail(tracing, &outcome->error);
	} else if (outcome->step == DRIVER_HOOK || outcome->step == DRIVER_REHOOK) {
		(outcome->step == DRIVER_HOOK ? began_recording : changed_hooks)(tracing, outcome);
		if (tracing->is_wide)
			narrowing_widened(&tracing->intake->narrowing, outcome->finished);
	}
}

void tracing_init(struct tracing *tracing, struct core *core, struct sampling *sampling)
{
	*tracing = (struct tracing){ core,
				     sampling,
				     { core, on_step, .context = tracing },
				     .settings = trace_settings_default(),
				     .let_go_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
}

void tracing_free(struct tracing *tracing)
{
	discard_proposal(tracing);
	trace_intake_destroy(tracing->intake);
	trace_settings_free(&tracing->settings);
	ftrace_functions_free(&tracing->driver.functions);
	vec_free(&tracing->new_pids);
	vec_free(&tracing->confined);
	free((void *)tracing->companion.summary);
	free((void *)tracing->companion.problem);
	free(tracing->failure);
	file_close(&tracing->let_go_signal);
}

static bool has_lists(const struct tracing *tracing)
{
	return tracing->driver.is_loaded && tracing->sampling->resolver->kernel.is_loaded &&
	       !tracing->lists_are_stale;
}

static void check_lists(struct tracing *tracing)
{
	if (has_lists(tracing) && !ftrace_functions_are_current(&tracing->driver.functions)) {
		tracing->lists_are_stale = tracing->wants_list = true;
		kernel_names_reload(&tracing->sampling->resolver->kernel);
	}
}

bool tracing_load_lists(struct tracing *tracing)
{
	tracing->wants_list |= !tracing->driver.is_loaded;
	check_lists(tracing);
	return has_lists(tracing);
}

static bool check(const struct tracing *tracing, const struct trace_settings *settings,
		  const char **untraceable, struct error *error)
{
	return trace_settings_check(settings, &tracing->driver.functions,
				    &tracing->sampling->resolver->kernel.symbols, untraceable,
				    error);
}

bool tracing_try(const struct tracing *tracing, enum setting setting, const char *text,
		 struct trace_settings *result, const char **untraceable, struct error *error)
{
	*result = trace_settings_copy(&tracing->settings);
	*untraceable = NULL;
	return trace_settings_set(result, setting, text, error) &&
	       (!has_lists(tracing) || check(tracing, result, untraceable, error));
}

void tracing_request(struct tracing *tracing, enum setting setting, const char *text)
{
	struct trace_settings changed =
		trace_settings_copy(tracing->proposed ? tracing->proposed : &tracing->settings);
	struct error error;

	if (!trace_settings_set(&changed, setting, text, &error)) {
		core_refuse(tracing->core, &error);
		trace_settings_free(&changed);
		return;
	}
	discard_proposal(tracing);
	tracing->proposed = xmemdup(&changed, sizeof(changed));
	if (setting == SETTING_ROOTS || setting == SETTING_FUNCTIONS)
		tracing_confine(tracing, (u32_vec){ 0 });
}

void tracing_share_budget(struct tracing *tracing, double share)
{
	if (tracing->is_accounting && !tracing->needs_restart)
		tracing->budget.share = share;
}

void tracing_confine(struct tracing *tracing, u32_vec pids)
{
	tracing->needs_restart |= tracing->confined.count || pids.count;
	vec_free(&tracing->confined);
	tracing->confined = pids;
}

/* Switching off and on again is the one change that keeps the counts. */
static bool changes_counts(const struct trace_settings *a, const struct trace_settings *b)
{
	bool differ = a->mode != b->mode;

	for (enum setting setting = SETTING_ROOTS; setting < SETTING_TRACING; setting++) {
		char *first = trace_settings_get(a, setting),
		     *second = trace_settings_get(b, setting);

		differ |= strcmp(first, second) != 0;
		free(first);
		free(second);
	}
	return differ;
}

static void consider_proposal(struct tracing *tracing)
{
	struct trace_settings *proposed = tracing->proposed;
	const char *obstacle = tracing_obstacle(tracing, tracer_for(proposed)), *untraceable;
	struct error error;

	if (tracing->core->is_starting && !tracing_is_limited(tracing, proposed)) {
		error_format(&error, true,
			     NOTHING_LIMITS "; add --filter GLOB, -p PID or a command");
		core_refuse(tracing->core, &error);
	} else if (obstacle && proposed->mode != MODE_NONE) {
		error_format(&error, false, "%s", obstacle);
		core_refuse(tracing->core, &error);
		/* The flat tracer may be running, and goes on. */
		if (tracing->settings.mode == MODE_NONE)
			text_replace(&tracing->failure, obstacle);
		tracing->failed_mode = proposed->mode;
	} else if (tracing->load_problem.message[0] &&
		   (proposed->filter.count || proposed->notrace.count)) {
		core_refuse(tracing->core, &tracing->load_problem);
	} else if ((proposed->mode != MODE_NONE || proposed->filter.count ||
		    proposed->notrace.count) &&
		   !tracing_load_lists(tracing)) {
		return;
	} else if (!check(tracing, proposed, &untraceable, &error)) {
		core_refuse(tracing->core, &error);
	} else {
		struct trace_settings old = tracing->settings;

		tracing->needs_restart |= changes_counts(&old, proposed);
		tracing->settings = *proposed;
		*proposed = old;
		text_replace(&tracing->failure, NULL);
	}
	discard_proposal(tracing);
}

void tracing_follow_scope(struct tracing *tracing, uint32_t joined_pid)
{
	if (joined_pid && tracing->driver.claim && !tracing->confined.count)
		vec_push(&tracing->new_pids, joined_pid);
	if (joined_pid)
		return;
	tracing->needs_restart = true;
	vec_free(&tracing->confined);
	/* The old scope may have been the cause. */
	if (tracing->settings.mode != MODE_NONE)
		text_replace(&tracing->failure, NULL);
}

static void start_generation(struct tracing *tracing)
{
	struct resolver *resolver = tracing->sampling->resolver;

	end_accounting(tracing);
	trace_intake_destroy(tracing->intake);
	tracing->intake = trace_intake_create(tracing->core, &resolver->kernel,
					      &resolver->processes, &tracing->settings);
	tracing->generation++;
	tracing->needs_restart = tracing->has_started = tracing->was_interrupted =
		tracing->was_narrowed = tracing->was_sliced = false;
	tracing->budget = (struct budget){ 0 };
}

static size_t count_hooks(const struct ftrace_functions *functions, const struct ftrace_plan *plan)
{
	u32_vec places = ftrace_functions_match(functions,
						plan->hooks.count ? &plan->hooks : &plan->notrace);
	size_t count = plan->hooks.count ? places.count : functions->list.count - places.count;

	for (size_t i = 0; plan->hooks.count && i < places.count; i++)
		count -= ftrace_patterns_match(&plan->notrace,
					       &functions->list.items[places.items[i]]);
	vec_free(&places);
	return count;
}

static void start_hooking(struct tracing *tracing, enum trace_step step)
{
	struct trace_intake *intake = tracing->intake;
	const struct trace_settings *settings = &intake->settings;
	bool narrowed = intake->narrows && !intake->narrowing.wants_burst;
	struct ftrace_plan plan = {
		.roots = text_list_copy(&settings->roots),
		.hooks = trace_intake_hooks(intake, narrowed),
		.notrace = text_list_copy(&settings->notrace),
		.whole_system =
			tracing->sampling->scope.kind == SCOPE_SYSTEM && !tracing->confined.count,
		.pids = tracing->confined.count ? (u32_vec){ 0 }
						: sampling_members(tracing->sampling),
		.depth = settings->depth,
		.with_sleep = settings->with_sleep,
	};

	vec_append(&plan.pids, tracing->confined.items, tracing->confined.count);
	if (narrowed)
		narrowing_narrowed(&intake->narrowing, clock_now());
	else if (step == DRIVER_HOOK)
		narrowing_widened(&intake->narrowing, clock_now());
	if (step == DRIVER_HOOK) {
		tracing->reads_text = tracing->driver.claim->as_text;
		trace_intake_begin(intake, tracing->reads_text ? NULL : &tracing->driver.layout);
		tracing->new_pids.count = 0;
	}
	tracing->is_wide = !narrowed;
	tracing->was_narrowed |= narrowed;
	tracing->learned_when_hooked = intake->narrowing.learned.count;
	tracing->hooked_count = count_hooks(&tracing->driver.functions, &plan);
	trace_driver_run(&tracing->driver, step, tracer_for(settings), plan, intake);
}

static bool needs_rehook(const struct tracing *tracing)
{
	const struct narrowing *narrowing = &tracing->intake->narrowing;

	return tracing->intake->narrows &&
	       (narrowing->wants_burst != tracing->is_wide ||
		(!tracing->is_wide && narrowing->learned.count != tracing->learned_when_hooked));
}

static void run(struct tracing *tracing, enum trace_step step)
{
	struct ftrace_plan plan = { 0 };

	if (step == DRIVER_ADD_PIDS) {
		plan.pids = tracing->new_pids;
		tracing->new_pids = (u32_vec){ 0 };
	}
	trace_driver_run(&tracing->driver, step, tracer_for(&tracing->settings), plan, NULL);
}

static void steer_hooked(struct tracing *tracing)
{
	bool goes_on =
		tracing_should_run(tracing) && !tracing->needs_restart && !tracing->needs_unhook;

	tracing->is_in_rest = goes_on && tracing->budget.resting;
	tracing->was_sliced |= tracing->is_in_rest;
	if (!goes_on || tracing->is_in_rest) {
		run(tracing, DRIVER_UNHOOK);
	} else if (tracing->new_pids.count) {
		run(tracing, DRIVER_ADD_PIDS);
	} else if (needs_rehook(tracing)) {
		start_hooking(tracing, DRIVER_REHOOK);
	} else if (clock_now() >= tracing->next_watch) {
		tracing->next_watch = clock_now() + WATCH_INTERVAL;
		check_lists(tracing);
		run(tracing, DRIVER_WATCH);
	}
}

static void steer_unhooked(struct tracing *tracing)
{
	const struct ftrace_claim *claim = tracing->driver.claim;
	bool wanted = tracing_should_run(tracing);

	tracing->needs_unhook = false;
	if (!wanted) {
		account(tracing, MIN(clock_now(), tracing->core->emitter.end), 0);
		end_accounting(tracing);
	}
	if (tracing->needs_restart && (wanted || tracing->settings.mode == MODE_NONE))
		start_generation(tracing);

	if (claim && (!wanted || claim->tracer != tracer_for(&tracing->settings)))
		run(tracing, DRIVER_RELEASE);
	else if (wanted && !claim)
		run(tracing, DRIVER_CLAIM);
	else if (wanted && !tracing->budget.resting)
		start_hooking(tracing, DRIVER_HOOK);
}

void tracing_keep_alive(struct tracing *tracing)
{
	uint64_t now = clock_now();

	if (!tracing->driver.claim || now + POLL_SLACK < tracing->next_poll)
		return;
	tracing->next_poll = now + POLL_INTERVAL;
	if (now >= tracing->next_heartbeat)
		check_guardian(tracing);
	/* While the kernel is being switched, nobody knows yet when recording began or ended. */
	if (!tracing->driver.is_busy)
		account(tracing, now, 0);
}

uint64_t tracing_update(struct tracing *tracing)
{
	struct trace_driver *driver = &tracing->driver;

	if (tracing->lists_are_stale && !tracing->wants_list &&
	    !tracing->sampling->resolver->kernel.is_loading) {
		tracing->lists_are_stale = false;
		if (tracing->intake)
			trace_intake_forget_addresses(tracing->intake);
	}
	if (tracing->proposed)
		consider_proposal(tracing);
	tracing_keep_alive(tracing);
	if (driver->is_loaded)
		kernel_names_load(&tracing->sampling->resolver->kernel);
	if (!driver->is_busy && tracing->wants_list && !tracing->load_problem.message[0] &&
	    !tracing->is_stopping)
		run(tracing, DRIVER_LOAD);
	else if (!driver->is_busy)
		(driver->is_hooked ? steer_hooked : steer_unhooked)(tracing);
	tracing_publish(tracing);
	return driver->claim ? tracing->next_poll : NEVER;
}

uint64_t tracing_report(struct tracing *tracing, uint64_t time)
{
	uint64_t cost = tracing->unreported_cost;

	if (tracing->is_recording && budget_can_report(&tracing->budget))
		flush(tracing, time);
	tracing->unreported_cost = 0;
	return cost;
}

void tracing_forget_counts(struct tracing *tracing)
{
	if (!tracing->intake)
		return;
	trace_totals_clear(&tracing->intake->totals);
	tracing->intake->builder.dropped = 0;
	tracing->was_interrupted = tracing->intake->has_lost_records = false;
	tracing->was_sliced = tracing->is_in_rest;
	map_free(&tracing->intake->narrowing.late);
}

bool tracing_is_settled(const struct tracing *tracing)
{
	bool must_hook_again = tracing->core->is_starting && tracing->was_interrupted;

	return !tracing->proposed &&
	       (tracing_should_run(tracing) ? tracing->has_started && !must_hook_again
					    : !tracing->driver.is_busy && !tracing->driver.claim);
}
