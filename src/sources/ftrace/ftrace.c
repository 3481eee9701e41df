#include "sources/ftrace/ftrace.h"

#include "model/probe_spec.h"
#include "sources/ftrace/ftrace_journal.h"
#include "sources/ftrace/trace_completion.h"
#include "sources/ftrace/trace_requests.h"
#include "sources/ftrace/trace_status.h"
#include "sources/ftrace/tracing.h"

#include <unistd.h>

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
	tracing_init(tracing, session);
	/* So that the pane can say at once what it needs. For root that takes work, and waits for a
	 * key. */
	if (session->config->has_screen && geteuid())
		tracing_load_lists(tracing);
	return tracing;
}

static void set(void *self, const struct request *request)
{
	tracing_propose(self, request->setting, request->text);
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
	tracing_restart(tracing);
}

/* The kernel follows forks by itself. */
static void process_joined(void *self, uint32_t pid, bool is_forked)
{
	struct tracing *tracing = self;

	if (!is_forked && tracing->driver.claim && !tracing->confined.count)
		vec_push(&tracing->new_pids, pid);
}

static uint64_t update(void *self)
{
	return tracing_update(self);
}

static bool is_settled(const void *self)
{
	const struct tracing *tracing = self;
	bool must_hook_again = tracing->session->is_starting && tracing->was_interrupted;

	return !tracing->proposed &&
	       (tracing_should_run(tracing) ? tracing->has_started && !must_hook_again
					    : !tracing->driver.is_busy && !tracing->driver.claim);
}

static void reset(void *self)
{
	struct tracing *tracing = self;

	if (!tracing->intake)
		return;
	trace_totals_clear(&tracing->intake->totals);
	tracing->intake->builder.dropped = 0;
	tracing->was_interrupted = tracing->intake->has_lost_records = false;
	tracing->was_sliced = tracing->is_in_rest;
	map_free(&tracing->intake->narrowing.late);
}

static void destroy(void *self)
{
	tracing_free(self);
	free(self);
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
					settings->threshold > 0,
					settings->has_depth,
					settings->depth,
					tracing->proposed != NULL,
					tracing->generation };
}

void ftrace_switch_on(struct tracing *tracing)
{
	tracing_propose(tracing, SETTING_TRACING, "on");
}

void ftrace_trace_in(struct tracing *tracing, const char *roots, u32_vec pids)
{
	tracing_propose(tracing, SETTING_ROOTS, roots);
	tracing_confine(tracing, pids);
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
