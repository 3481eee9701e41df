#include "sources/ftrace/ftrace.h"

#include "base/clock.h"
#include "base/units.h"
#include "model/probe_spec.h"
#include "sources/ftrace/ftrace_journal.h"
#include "sources/ftrace/trace_completion.h"
#include "sources/ftrace/trace_status.h"
#include "sources/ftrace/tracing.h"

#include <unistd.h>

/* Its cost is known only from samples, and a change of hooks can itself take 100 ms. */
#define FTRACE_BUDGET_WINDOW (2 * SECOND)

static void repair_tracefs(struct session *session)
{
	struct error error;
	int repaired = journal_repair_orphans(&error);

	if (repaired < 0)
		session_say(
			session, MESSAGE_PROBLEM,
			"an earlier functop was killed while tracing, and tracefs cannot be put "
			"back: %s",
			error.message);
	else if (repaired)
		session_say(
			session, MESSAGE_INFO,
			"an earlier functop was killed while tracing; tracefs has been put back");
}

static void *create(struct session *session)
{
	struct tracing *tracing = NEW(struct tracing);

	repair_tracefs(session);
	*tracing = (struct tracing){ session,
				     { session, tracing_on_step, .context = tracing },
				     .settings = trace_settings_default(),
				     .budget_limit = session->budget.limit,
				     .account = { &session->budget, tracing,
						  .flush = trace_intake_flush,
						  .window = FTRACE_BUDGET_WINDOW } };
	/* So that the pane can say at once what it needs. For root that takes work, and waits for a
	 * key. */
	if (session->config->has_screen && geteuid())
		tracing_load_lists(tracing);
	return tracing;
}

/* For the roots that have just been proposed. Takes over the list. */
static void confine(struct tracing *tracing, u32_vec pids)
{
	tracing->needs_restart |= tracing->confined.count || pids.count;
	vec_free(&tracing->confined);
	tracing->confined = pids;
}

/* Changes are proposed, and then take effect together or not at all. */
static void propose(struct tracing *tracing, enum setting setting, const char *text)
{
	struct trace_settings changed = trace_settings_copy(
		tracing->has_proposal ? &tracing->proposed : &tracing->settings);
	struct error error;

	if (!trace_settings_set(&changed, setting, text, &error)) {
		session_refuse(tracing->session, &error);
		trace_settings_free(&changed);
		return;
	}
	trace_settings_free(&tracing->proposed);
	tracing->proposed = changed;
	tracing->has_proposal = true;
	if (setting == SETTING_ROOTS || setting == SETTING_FUNCTIONS)
		confine(tracing, (u32_vec){ 0 });
}

/* Leaves the proposal as it is while the lists are on their way. */
static void consider_proposal(struct tracing *tracing)
{
	struct trace_settings *proposed = &tracing->proposed;
	const char *obstacle = tracing_obstacle(tracing, trace_settings_tracer(proposed)),
		   *untraceable;
	struct error error;

	if (tracing->session->is_starting && !tracing_is_limited(tracing, proposed)) {
		error_format(&error, true,
			     NOTHING_LIMITS "; add --filter GLOB, -p PID or a command");
		session_refuse(tracing->session, &error);
	} else if (obstacle && proposed->mode != MODE_NONE) {
		error_format(&error, false, "%s%s", obstacle,
			     proposed->mode == MODE_ROOTS && !tracing->session->is_starting
				     ? ". For a program's function, write PROGRAM:FUNCTION"
				     : "");
		session_refuse(tracing->session, &error);
		/* The flat tracer may be running, and goes on. */
		if (tracing->settings.mode == MODE_NONE)
			text_replace(&tracing->failure, obstacle);
		tracing->failed_mode = proposed->mode;
	} else if (tracing->load_problem.message[0] &&
		   (proposed->filter.count || proposed->notrace.count)) {
		session_refuse(tracing->session, &tracing->load_problem);
	} else if ((proposed->mode != MODE_NONE || proposed->filter.count ||
		    proposed->notrace.count) &&
		   !tracing_load_lists(tracing)) {
		return;
	} else if (!trace_settings_check(proposed, &tracing->driver.functions,
					 &tracing->session->resolver.kernel.symbols, &untraceable,
					 &error)) {
		session_refuse(tracing->session, &error);
	} else {
		struct trace_settings old = tracing->settings;

		tracing->needs_restart |= trace_settings_change_counts(&old, proposed);
		tracing->settings = *proposed;
		*proposed = old;
		text_replace(&tracing->failure, NULL);
	}
	tracing->has_proposal = false;
}

static void set(void *self, const struct request *request)
{
	propose(self, request->setting, request->text);
}

static void describe(const void *self, struct settings *settings)
{
	trace_settings_describe(&((const struct tracing *)self)->settings, settings->values);
}

static void complete(void *self, struct offers *offers)
{
	struct tracing *tracing = self;

	/* The prompt takes either kind of root. */
	if (offers->completion.setting == SETTING_ROOTS && probe_spec_names_user_code(offers->text))
		offer_user_functions(offers, tracing->session);
	else
		trace_complete(tracing, offers->completion.setting, offers);
}

static void follow_query(void *self, const struct query *query)
{
	if (query->checks_tracing)
		tracing_load_lists(self);
}

static void scope_replaced(void *self)
{
	struct tracing *tracing = self;

	vec_free(&tracing->confined);
	tracing->needs_restart = true;
	/* The old scope may have been the cause. */
	if (tracing->settings.mode != MODE_NONE)
		text_replace(&tracing->failure, NULL);
}

/* The kernel follows forks by itself. */
static void process_joined(void *self, uint32_t pid, bool is_forked)
{
	struct tracing *tracing = self;

	if (tracing->settings.mode == MODE_NONE || !tracing->settings.on || tracing->confined.count)
		return;
	if (!is_forked)
		tracing->last_join = clock_now();
	/* The kernel follows forks, but only of those that it has been told of. */
	if (tracing->driver.claim && clock_now() - tracing->last_join < SECOND)
		vec_push(&tracing->new_pids, pid);
}

static void follow_suspension(struct tracing *tracing)
{
	uint64_t since = tracing->suspended_since;

	if (tracing->session->is_suspended && !since) {
		tracing->was_interrupted |= tracing_should_run(tracing) && tracing->has_started;
		tracing->suspended_since = clock_now();
	} else if (!tracing->session->is_suspended && since) {
		tracing->suspended_since = 0;
		if (tracing_should_run(tracing))
			session_say(tracing->session, MESSAGE_PROBLEM,
				    "tracing was off for %s, while functop was suspended",
				    units_duration(clock_now() - since).text);
	}
}

static uint64_t update(void *self)
{
	struct tracing *tracing = self;

	follow_suspension(tracing);
	if (tracing->budget_limit != tracing->session->budget.limit) {
		tracing->budget_limit = tracing->session->budget.limit;
		tracing->needs_restart = true;
		text_replace(&tracing->failure, NULL);
	}
	if (tracing->lists_are_stale && !tracing->wants_list &&
	    !tracing->session->resolver.kernel.is_loading) {
		tracing->lists_are_stale = false;
		if (tracing->intake)
			trace_intake_forget_addresses(tracing->intake);
	}
	if (tracing->has_proposal)
		consider_proposal(tracing);
	return tracing_steer(tracing);
}

static bool is_settled(const void *self)
{
	const struct tracing *tracing = self;
	bool must_hook_again = tracing->session->is_starting && tracing->was_interrupted;

	return !tracing->has_proposal &&
	       (tracing_should_run(tracing) ? tracing->has_started && !must_hook_again
					    : !tracing->driver.is_busy && !tracing->driver.claim);
}

static void reset(void *self)
{
	struct tracing *tracing = self;

	if (!tracing->intake)
		return;
	trace_intake_reset(tracing->intake);
	tracing->was_interrupted = false;
	tracing->last_join = 0;
	tracing->was_sliced = tracing->is_in_rest;
}

static void destroy(void *self)
{
	struct tracing *tracing = self;

	trace_settings_free(&tracing->proposed);
	trace_intake_destroy(tracing->intake);
	trace_settings_free(&tracing->settings);
	ftrace_functions_free(&tracing->driver.functions);
	vec_free(&tracing->new_pids);
	vec_free(&tracing->confined);
	free((void *)tracing->companion.summary);
	free((void *)tracing->companion.problem);
	free(tracing->failure);
	free(tracing);
}

const struct source_ops ftrace_source = {
	.settings = SETTING_BIT(SETTING_ROOTS) | SETTING_BIT(SETTING_FUNCTIONS) |
		    SETTING_BIT(SETTING_FILTER) | SETTING_BIT(SETTING_NOTRACE) |
		    SETTING_BIT(SETTING_DEPTH) | SETTING_BIT(SETTING_THRESHOLD) |
		    SETTING_BIT(SETTING_INTERRUPTS) | SETTING_BIT(SETTING_SLEEP_TIME) |
		    SETTING_BIT(SETTING_NARROW) | SETTING_BIT(SETTING_TRACING),
	.create = create,
	.set = set,
	.describe = describe,
	.complete = complete,
	.query = follow_query,
	.scope_replaced = scope_replaced,
	.process_joined = process_joined,
	.update = update,
	.is_settled = is_settled,
	.reset = reset,
	.destroy = destroy,
};

struct graph_settings ftrace_graph_settings(const struct tracing *tracing)
{
	const struct trace_settings *settings = &tracing->settings;

	return (struct graph_settings){ settings->on,
					settings->mode != MODE_NONE,
					settings->filter.count || settings->notrace.count ||
						settings->with_interrupts ||
						!settings->with_sleep || !settings->narrow,
					settings->threshold,
					settings->has_depth,
					settings->depth,
					tracing->has_proposal,
					tracing->generation };
}

void ftrace_switch_on(struct tracing *tracing)
{
	propose(tracing, SETTING_TRACING, "on");
}

void ftrace_trace_in(struct tracing *tracing, const char *roots, u32_vec pids)
{
	propose(tracing, SETTING_ROOTS, roots);
	confine(tracing, pids);
}

void ftrace_offer_roots(struct tracing *tracing, struct offers *offers)
{
	trace_complete(tracing, SETTING_ROOTS, offers);
}

void ftrace_share_status(struct tracing *tracing, const struct status *status, uint64_t time)
{
	free((void *)tracing->companion.summary);
	free((void *)tracing->companion.problem);
	tracing->companion = *status;
	tracing->companion.summary = xstrdup(status->summary);
	tracing->companion.problem = xstrdup(status->problem);
	tracing_publish(tracing, time);
}
