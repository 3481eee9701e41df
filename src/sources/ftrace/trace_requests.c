#include "sources/ftrace/trace_requests.h"

#include "sources/ftrace/trace_status.h"

static bool has_lists(const struct tracing *tracing)
{
	return tracing->driver.is_loaded && tracing->session->resolver.kernel.is_loaded &&
	       !tracing->lists_are_stale;
}

void tracing_check_lists(struct tracing *tracing)
{
	if (has_lists(tracing) && !ftrace_functions_are_current(&tracing->driver.functions)) {
		tracing->lists_are_stale = tracing->wants_list = true;
		kernel_names_reload(&tracing->session->resolver.kernel);
	}
}

bool tracing_load_lists(struct tracing *tracing)
{
	tracing->wants_list |= !tracing->driver.is_loaded;
	tracing_check_lists(tracing);
	return has_lists(tracing);
}

static bool check(const struct tracing *tracing, const struct trace_settings *settings,
		  const char **untraceable, struct error *error)
{
	return trace_settings_check(settings, &tracing->driver.functions,
				    &tracing->session->resolver.kernel.symbols, untraceable, error);
}

bool tracing_try(const struct tracing *tracing, enum setting setting, const char *text,
		 struct trace_settings *result, const char **untraceable, struct error *error)
{
	*result = trace_settings_copy(&tracing->settings);
	*untraceable = NULL;
	return trace_settings_set(result, setting, text, error) &&
	       (!has_lists(tracing) || check(tracing, result, untraceable, error));
}

void tracing_discard_proposal(struct tracing *tracing)
{
	if (tracing->proposed)
		trace_settings_free(tracing->proposed);
	free(tracing->proposed);
	tracing->proposed = NULL;
}

void tracing_confine(struct tracing *tracing, u32_vec pids)
{
	tracing->needs_restart |= tracing->confined.count || pids.count;
	vec_free(&tracing->confined);
	tracing->confined = pids;
}

void tracing_propose(struct tracing *tracing, enum setting setting, const char *text)
{
	struct trace_settings changed =
		trace_settings_copy(tracing->proposed ? tracing->proposed : &tracing->settings);
	struct error error;

	if (!trace_settings_set(&changed, setting, text, &error)) {
		session_refuse(tracing->session, &error);
		trace_settings_free(&changed);
		return;
	}
	tracing_discard_proposal(tracing);
	tracing->proposed = xmemdup(&changed, sizeof(changed));
	if (setting == SETTING_ROOTS || setting == SETTING_FUNCTIONS)
		tracing_confine(tracing, (u32_vec){ 0 });
}

void tracing_consider_proposal(struct tracing *tracing)
{
	struct trace_settings *proposed = tracing->proposed;
	const char *obstacle = tracing_obstacle(tracing, trace_settings_tracer(proposed)),
		   *untraceable;
	struct error error;

	if (tracing->session->is_starting && !tracing_is_limited(tracing, proposed)) {
		error_format(&error, true,
			     NOTHING_LIMITS "; add --filter GLOB, -p PID or a command");
		session_refuse(tracing->session, &error);
	} else if (obstacle && proposed->mode != MODE_NONE) {
		error_format(&error, false, "%s", obstacle);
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
	} else if (!check(tracing, proposed, &untraceable, &error)) {
		session_refuse(tracing->session, &error);
	} else {
		struct trace_settings old = tracing->settings;

		tracing->needs_restart |= trace_settings_change_counts(&old, proposed);
		tracing->settings = *proposed;
		*proposed = old;
		text_replace(&tracing->failure, NULL);
	}
	tracing_discard_proposal(tracing);
}
