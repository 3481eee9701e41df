#include "cli/keep_options.h"

#include "base/units.h"
#include "model/probe_spec.h"

static bool parse_length(const char *text, uint64_t least, uint64_t *ns, struct error *error)
{
	return (units_parse_duration(text, SECOND, ns) && *ns >= least && *ns <= LONGEST_KEEP) ||
	       error_reject(error, "'%s' is not a number of seconds from %s to %s", text,
			    units_seconds(least, 0).text, units_seconds(LONGEST_KEEP, 0).text);
}

static bool add_condition(struct recorder_settings *settings, const char *text, struct error *error)
{
	struct condition condition;

	if (!condition_parse(&condition, text, error))
		return false;
	vec_foreach(known, &settings->conditions)
		if (!strcmp(known->text, text))
			return true;
	vec_push(&settings->conditions, condition);
	return true;
}

bool keep_options_apply(struct recorder_settings *settings, enum option_id id, const char *text,
			struct error *error)
{
	switch (id) {
	case OPTION_KEEP:
		return parse_length(text, SECOND, &settings->keep, error);
	case OPTION_AFTER:
		return parse_length(text, 0, &settings->after, error);
	case OPTION_WHEN:
		return add_condition(settings, text, error);
	default:
		return (text_to_number(text, UINT32_MAX, &settings->most_files) &&
			settings->most_files) ||
		       error_reject(error, "'%s' is not a number of files, from 1 up", text);
	}
}

/* Returns whether anything catches slow calls. */
static bool find_slow_calls(struct engine_config *engine)
{
	bool has_slow_probe = false;

	vec_foreach(request, &engine->requests) {
		if (request->setting == SETTING_THRESHOLD)
			units_parse_duration(request->text, MICROSECOND,
					     &engine->recorder.graph_threshold);
		has_slow_probe |=
			request->setting == SETTING_PROBE && probe_spec_has_slow(request->text);
	}
	return has_slow_probe || engine->recorder.graph_threshold;
}

bool keep_options_finish(struct engine_config *engine, const char *output, bool names_processes,
			 struct error *error)
{
	struct recorder_settings *settings = &engine->recorder;
	bool catches_slow_calls = find_slow_calls(engine);

	if (!strcmp(output, "-"))
		return error_reject(error,
				    "--keep writes numbered files, so -o needs a name and not -");
	vec_foreach(condition, &settings->conditions) {
		if (condition->kind == CONDITION_SLOW && !catches_slow_calls)
			return error_reject(error,
					    "--when slow needs --probe 'FUNCTION slow=TIME', or "
					    "--graph FUNCTION with --threshold TIME");
		if (condition->kind == CONDITION_EXIT && !names_processes)
			return error_reject(error,
					    "--when exit needs -p PID, or a command after --");
	}
	settings->path = output;
	engine->session.keeps_only_recent = true;
	return true;
}
