#include "sources/ftrace/tracing.h"

#include "base/clock.h"
#include "sources/ftrace/trace_status.h"

#define POLL_INTERVAL (150 * MILLISECOND)
/* When the thread is awake anyway, polling this much early saves a wake-up. */
#define POLL_SLACK (100 * MILLISECOND)
#define HEARTBEAT_INTERVAL (500 * MILLISECOND)
#define WATCH_INTERVAL SECOND

/* What writing a record costs the kernel, for when it cannot be measured. */
enum {
	ASSUMED_RECORD_COST = 150
};

bool tracing_has_lists(const struct tracing *tracing)
{
	return tracing->driver.is_loaded && tracing->session->resolver.kernel.is_loaded &&
	       !tracing->lists_are_stale;
}

/* Loads them again if a module has come or gone. */
static void check_lists(struct tracing *tracing)
{
	if (tracing_has_lists(tracing) &&
	    !ftrace_functions_are_current(&tracing->driver.functions)) {
		tracing->lists_are_stale = tracing->wants_list = true;
		kernel_names_reload(&tracing->session->resolver.kernel);
	}
}

bool tracing_load_lists(struct tracing *tracing)
{
	tracing->wants_list |= !tracing->driver.is_loaded;
	check_lists(tracing);
	return tracing_has_lists(tracing);
}

static struct cost take_cost(struct tracing *tracing, uint64_t hooking)
{
	struct trace_intake *intake = tracing->intake;
	struct ftrace_meter *meter = tracing->driver.meter;
	uint64_t assumed = intake->records * ASSUMED_RECORD_COST;
	struct cost cost = meter ? ftrace_meter_read(meter, tracing->session)
				 : (struct cost){ assumed, .on_target = assumed };

	cost.hits += intake->cpu_time;
	cost.hooking = hooking;
	cost.count = intake->records;
	intake->cpu_time = intake->records = 0;
	return cost;
}

/* Charges the time up to `now`, and that of `hooking`, to the budget or to the burst. */
static void charge(struct tracing *tracing, uint64_t now, uint64_t hooking)
{
	struct account *account = &tracing->account;

	if (!account->is_open)
		return;

	struct narrowing *narrowing = &tracing->intake->narrowing;
	struct cost cost = take_cost(tracing, hooking);
	/* A burst is short, and pays by putting off the next one. So learning never makes counts
	 * inexact. */
	bool is_burst = tracing->intake->narrows && tracing->is_wide && account->is_running;

	account_charge(account, now, is_burst ? (struct cost){ 0 } : cost);
	if (is_burst) {
		budget_show(account->budget, cost);
		narrowing->knows_cost = tracing->driver.meter;
		narrowing_update(narrowing, MAX(now, narrowing->wide_since),
				 cost.hits + cost.hooking, account->allowance.share);
	}
}

static void close_account(struct tracing *tracing)
{
	account_pause(&tracing->account);
	account_leave(&tracing->account);
	tracing->is_in_rest = false;
}

static void fail(struct tracing *tracing, const struct error *error)
{
	if (!tracing->failure || strcmp(tracing->failure, error->message) != 0)
		session_refuse(tracing->session, error);
	text_replace(&tracing->failure, error->message);
}

static void began_recording(struct tracing *tracing, const struct step_outcome *outcome)
{
	if (tracing->account.is_open) {
		charge(tracing, outcome->finished, outcome->cpu_time);
	} else {
		budget_show(&tracing->session->budget,
			    (struct cost){ .hooking = outcome->cpu_time });
		take_cost(tracing, 0);
		account_join(&tracing->account);
	}
	account_run(&tracing->account, outcome->finished);
	tracing->has_started = true;
	tracing->is_in_rest = false;
	/* The session has not begun yet. */
	if (tracing->session->is_starting && !tracing->needs_unhook)
		tracing->was_interrupted = false;
}

/* The change is part of a burst, and is paid for in the same way. */
static void changed_hooks(struct tracing *tracing, const struct step_outcome *outcome)
{
	struct cost cost = take_cost(tracing, outcome->cpu_time);

	budget_show(&tracing->session->budget, cost);
	if (!tracing->is_wide)
		narrowing_charge(&tracing->intake->narrowing, cost.hits + cost.hooking,
				 tracing->account.allowance.share);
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
		if (!tracing->was_interrupted && !tracing->session->is_starting)
			session_say(tracing->session, MESSAGE_PROBLEM,
				    "functop was stalled, so tracing was switched off for a while");
		tracing->needs_unhook = tracing->was_interrupted = true;
	} else if (news == GUARDIAN_GONE && !driver->is_busy && !tracing->failure &&
		   !ftrace_replace_guardian(driver->claim, &error)) {
		fail(tracing, &error);
	}
}

void tracing_on_step(void *context, const struct step_outcome *outcome)
{
	struct tracing *tracing = context;

	if (outcome->step == DRIVER_UNHOOK ||
	    (outcome->step == DRIVER_HOOK && !tracing->driver.is_hooked)) {
		trace_intake_end(tracing->intake);
		charge(tracing, outcome->finished, outcome->cpu_time);
		tracing->account.is_running = false;
		if (!tracing->is_in_rest)
			close_account(tracing);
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
				&tracing->session->leftovers, false,
				"tracefs is not as it was: %s. The next functop will try again",
				outcome->error.message);
		fail(tracing, &outcome->error);
	} else if (outcome->step == DRIVER_HOOK || outcome->step == DRIVER_REHOOK) {
		(outcome->step == DRIVER_HOOK ? began_recording : changed_hooks)(tracing, outcome);
		if (tracing->is_wide)
			narrowing_widened(&tracing->intake->narrowing, outcome->finished);
	}
}

static void start_generation(struct tracing *tracing)
{
	close_account(tracing);
	trace_intake_destroy(tracing->intake);
	tracing->intake = trace_intake_create(tracing->session, &tracing->settings);
	tracing->account.owner = tracing->intake;
	tracing->generation++;
	estimate_reset(&tracing->account.estimate);
	/* The first process of an empty scope may be what starts it. */
	if (clock_now() - tracing->last_join > SECOND)
		tracing->last_join = 0;
	tracing->needs_restart = tracing->has_started = tracing->was_interrupted =
		tracing->was_sliced = false;
}

static size_t count_hooks(const struct ftrace_functions *functions, const text_list *hooks,
			  const text_list *notrace)
{
	u32_vec places = ftrace_functions_match(functions, hooks->count ? hooks : notrace);
	size_t count = hooks->count ? places.count : functions->list.count - places.count;

	for (size_t i = 0; hooks->count && i < places.count; i++)
		count -= ftrace_patterns_match(notrace, &functions->list.items[places.items[i]]);
	vec_free(&places);
	return count;
}

static void start_hooking(struct tracing *tracing, enum trace_step step)
{
	struct trace_intake *intake = tracing->intake;
	bool narrowed = intake->narrows && !intake->narrowing.wants_burst;
	struct ftrace_plan plan = {
		.hooks = trace_intake_hooks(intake, narrowed),
		.whole_system = tracing->session->watch->scope.kind == SCOPE_SYSTEM &&
				!tracing->confined.count,
		.pids = tracing->confined.count ? (u32_vec){ 0 }
						: scope_watch_members(tracing->session->watch),
	};

	vec_append(&plan.pids, tracing->confined.items, tracing->confined.count);
	if (narrowed)
		narrowing_narrowed(&intake->narrowing, clock_now());
	else if (step == DRIVER_HOOK)
		narrowing_widened(&intake->narrowing, clock_now());
	if (step == DRIVER_HOOK) {
		trace_intake_begin(intake, &tracing->driver.layout);
		tracing->new_pids.count = 0;
	}
	tracing->is_wide = !narrowed;
	tracing->learned_when_hooked = intake->narrowing.learned.count;
	tracing->hooked_count =
		count_hooks(&tracing->driver.functions, &plan.hooks, &intake->settings.notrace);
	trace_driver_run(&tracing->driver, step, plan, intake);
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
	trace_driver_run(&tracing->driver, step, plan, tracing->intake);
}

static void steer_hooked(struct tracing *tracing)
{
	bool goes_on =
		tracing_should_run(tracing) && !tracing->needs_restart && !tracing->needs_unhook;

	tracing->is_in_rest = goes_on && tracing->account.allowance.resting;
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
		charge(tracing, MIN(clock_now(), tracing->session->emitter.end), 0);
		close_account(tracing);
	}
	if (tracing->needs_restart && (wanted || tracing->settings.mode == MODE_NONE))
		start_generation(tracing);

	if (claim && (!wanted || claim->tracer != trace_settings_tracer(&tracing->settings)))
		run(tracing, DRIVER_RELEASE);
	else if (wanted && !claim)
		run(tracing, DRIVER_CLAIM);
	else if (wanted && !tracing->account.allowance.resting)
		start_hooking(tracing, DRIVER_HOOK);
}

static void keep_alive(struct tracing *tracing)
{
	uint64_t now = clock_now();

	if (!tracing->driver.claim || now + POLL_SLACK < tracing->next_poll)
		return;
	tracing->next_poll = now + POLL_INTERVAL;
	if (now >= tracing->next_heartbeat)
		check_guardian(tracing);
	/* While the kernel is being switched, nobody knows yet when recording began or ended. */
	if (!tracing->driver.is_busy)
		charge(tracing, now, 0);
}

uint64_t tracing_steer(struct tracing *tracing)
{
	struct trace_driver *driver = &tracing->driver;

	keep_alive(tracing);
	if (driver->is_loaded)
		kernel_names_load(&tracing->session->resolver.kernel);
	if (!driver->is_busy && tracing->wants_list && !tracing->load_problem.message[0] &&
	    !tracing->session->is_stopping)
		run(tracing, DRIVER_LOAD);
	else if (!driver->is_busy)
		(driver->is_hooked ? steer_hooked : steer_unhooked)(tracing);
	tracing_publish(tracing, session_now(tracing->session));
	return driver->claim ? tracing->next_poll : NEVER;
}
