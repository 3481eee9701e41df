#include "sources/ftrace/trace_status.h"

#include "base/units.h"

bool tracing_is_limited(const struct tracing *tracing, const struct trace_settings *settings)
{
	return settings->mode == MODE_NONE || settings->roots.count || settings->filter.count ||
	       tracing->session->watch->scope.kind != SCOPE_SYSTEM;
}

static bool has_no_processes(const struct tracing *tracing)
{
	return tracing->session->watch->scope.kind != SCOPE_SYSTEM &&
	       !tracing->session->watch->roster.members.count;
}

bool tracing_should_run(const struct tracing *tracing)
{
	const struct trace_settings *settings = &tracing->settings;

	return settings->mode != MODE_NONE && settings->on &&
	       tracing_is_limited(tracing, settings) && !has_no_processes(tracing) &&
	       !tracing->failure && !tracing->session->is_stopping && !tracing->suspended_since;
}

static char *describe(const struct tracing *tracing)
{
	const struct trace_settings *settings = &tracing->settings;
	char *subject = text_list_join(
		settings->mode == MODE_FLAT ? &settings->filter : &settings->roots, " ");
	bool is_learning =
		tracing->intake->narrows && tracing->is_wide && tracing_should_run(tracing);
	text_buffer text = { 0 };

	text_append(&text, "%s (%s%s function%s", *subject ? subject : "all",
		    tracing->intake->narrowing.ever_narrowed
			    ? (tracing->is_wide ? "narrowed, relearning from " : "narrowed to ")
		    : is_learning ? "learning from "
				  : "",
		    units_count(tracing->hooked_count).text, units_plural(tracing->hooked_count));
	if (settings->mode != MODE_FLAT) {
		if (settings->depth)
			text_append(&text, ", depth %u", settings->depth);
		if (settings->threshold)
			text_append(&text, ", at least %s",
				    units_duration(settings->threshold).text);
		text_append(&text, "%s%s", settings->with_interrupts ? ", with interrupts" : "",
			    settings->with_sleep ? "" : ", no sleep time");
	}
	vec_foreach(pid, &tracing->confined)
		text_append(&text, pid == tracing->confined.items ? ", pid %u" : " %u", *pid);
	text_append(&text, "%s%s%s)",
		    settings->filter.count && settings->mode != MODE_FLAT ? ", filtered" : "",
		    settings->notrace.count ? ", some excluded" : "",
		    tracing->intake->decoder.layout.page_size ? "" : ", as text");
	free(subject);
	return text_finish(&text);
}

const char *tracing_obstacle(const struct tracing *tracing, enum ftrace_tracer tracer)
{
	const struct error *error = tracing->driver.is_loaded && tracer == TRACER_GRAPH
					    ? &tracing->driver.graph_problem
					    : &tracing->load_problem;

	return error->message[0] ? error->message : NULL;
}

static char *join(const char *first, const char *separator, const char *second)
{
	bool has_both = first && *first && second && *second;

	return xasprintf("%s%s%s", first ?: "", has_both ? separator : "", second ?: "");
}

static void publish_with_companion(const struct tracing *tracing, struct status status,
				   uint64_t time)
{
	const struct status *user = &tracing->companion;
	bool is_alone = user->state && (status.state == STATE_OFF || status.state == STATE_FAILED);
	char *summary = join(user->summary, ", ", status.summary);
	/* What this kernel lacks is no news to someone who times user code. */
	char *problem = join(user->problem, "; ",
			     is_alone && status.state == STATE_OFF ? NULL : status.problem);

	if (is_alone)
		status = (struct status){ SOURCE_TRACING, user->state,
					  .generation = status.generation };
	status.flags |= user->flags;
	status.generation += user->generation;
	status.summary = summary;
	status.problem = problem;
	emit_status(&tracing->session->emitter, time, status);
	free(summary);
	free(problem);
}

static char *describe_gaps(const struct tracing *tracing)
{
	char *own = tracing->intake ? trace_intake_describe_gaps(tracing->intake) : NULL;
	char *gaps = join(
		own, "; ",
		tracing->last_join
			? "a new process ran before it could be traced, so calls may be missing"
			: NULL);

	free(own);
	return gaps;
}

void tracing_publish(struct tracing *tracing, uint64_t time)
{
	const struct trace_settings *settings =
		tracing->has_proposal ? &tracing->proposed : &tracing->settings;
	const struct trace_intake *intake = tracing->intake;
	struct status status = { SOURCE_TRACING, STATE_RUNNING, .generation = tracing->generation };
	char *summary = tracing->has_started && !tracing->needs_restart &&
					tracing->settings.mode != MODE_NONE
				? describe(tracing)
				: NULL;
	char *gaps = describe_gaps(tracing);

	status.problem = gaps;
	if (tracing->failure) {
		status.state = STATE_FAILED;
		status.problem = tracing->failure;
	} else if (settings->mode == MODE_NONE) {
		status.state = STATE_OFF;
		status.problem = tracing_obstacle(tracing, TRACER_GRAPH);
	} else if (!tracing_is_limited(tracing, settings)) {
		status.state = STATE_ENDED;
		status.problem = "stopped: " NOTHING_LIMITS;
	} else if (!settings->on || has_no_processes(tracing)) {
		/* Said only once it is true. */
		status.state = tracing->driver.is_busy || tracing->driver.claim ? STATE_RUNNING
			       : settings->on					? STATE_ENDED
										: STATE_PAUSED;
	} else if (!summary) {
		status.state = STATE_STARTING;
	}
	status.flags =
		(tracing->last_join ? STATUS_LOSSY : 0) |
		((settings->mode ?: tracing->failed_mode) == MODE_FLAT ? STATUS_FLAT : 0) |
		(intake && intake->narrowing.ever_narrowed ? STATUS_NARROWED : 0) |
		(tracing->was_interrupted ? STATUS_INTERRUPTED : 0) |
		(tracing->was_sliced ? STATUS_SLICED : 0) |
		(estimate_is_too_low(&tracing->account.estimate) ? STATUS_TOO_LOW : 0) |
		(intake && (intake->has_lost_records || intake->builder.was_crowded) ? STATUS_LOSSY
										     : 0);
	status.summary = summary;
	publish_with_companion(tracing, status, time);
	free(summary);
	free(gaps);
}
