#include "sources/ftrace/trace_completion.h"

#include "base/units.h"
#include "model/snapshot.h"
#include "sources/ftrace/trace_status.h"
#include "sources/ftrace/tracing.h"

#define PATTERN_SETTINGS                                                                           \
	(SETTING_BIT(SETTING_ROOTS) | SETTING_BIT(SETTING_FUNCTIONS) |                             \
	 SETTING_BIT(SETTING_FILTER) | SETTING_BIT(SETTING_NOTRACE))

static bool is_traceable(const struct ftrace_functions *functions, const char *name)
{
	vec_foreach(function, &functions->list)
		if (!strcmp(function->name, name))
			return true;
	return false;
}

/* Follows the busiest line of sampled callers upward. */
static const char *nearest_traceable_caller(const struct profile *profile,
					    const struct ftrace_functions *functions,
					    const char *name)
{
	struct query query = { .views = VIEW_BIT(VIEW_RELATIVES), .cumulative = true };
	const char *found = NULL;

	vec_foreach(function, &profile->catalog.functions)
		if (*function && (*function)->image->kind == IMAGE_KERNEL &&
		    !strcmp((*function)->name, name))
			query.focus = (*function)->id;

	struct snapshot *snapshot = snapshot_build(profile, &query);
	const struct tree *tree = &snapshot->views[VIEW_RELATIVES];
	for (uint32_t row = tree_next(tree, 0, true);
	     row && !found && (row = tree_at(tree, row)->first_child);)
		if (tree_at(tree, row)->image->kind == IMAGE_KERNEL &&
		    is_traceable(functions, tree_at(tree, row)->label))
			found = tree_at(tree, row)->label;
	snapshot_free(snapshot);
	return found;
}

static void offer_patterns(struct offers *offers, const struct ftrace_functions *functions)
{
	text_list patterns = { 0 };

	text_list_split(&patterns, offers->text, " ,");
	vec_foreach(function, &functions->list)
		offer_if_prefix(offers, function->name);
	if (patterns.count && !offers->completion.is_problem && !text_list_has(&patterns, "all")) {
		u32_vec places = ftrace_functions_match(functions, &patterns);

		offers_hint(offers, false, "matches %s function%s", units_count(places.count).text,
			    units_plural(places.count));
		vec_free(&places);
	}
	text_list_free(&patterns);
}

/* The settings with one change, checked against the kernel if its lists are loaded. */
static bool try_setting(const struct tracing *tracing, enum setting setting, const char *text,
			struct trace_settings *result, const char **untraceable,
			struct error *error)
{
	*result = trace_settings_copy(&tracing->settings);
	*untraceable = NULL;
	return trace_settings_set(result, setting, text, error) &&
	       (!tracing_has_lists(tracing) ||
		trace_settings_check(result, &tracing->driver.functions,
				     &tracing->session->resolver.kernel.symbols, untraceable,
				     error));
}

/* A name that is still being typed is no mistake, unless something else is wrong too. */
static void excuse_unfinished_name(struct offers *offers, const struct tracing *tracing,
				   enum setting setting)
{
	char *as_glob = xasprintf("%s*", offers->text);
	struct trace_settings settings;
	const char *untraceable;
	struct error error;

	if (try_setting(tracing, setting, as_glob, &settings, &untraceable, &error))
		offers_hint(offers, false,
			    "not a whole name yet; Tab completes it, and %s* matches all that "
			    "start with it",
			    offers->word);
	trace_settings_free(&settings);
	free(as_glob);
}

void trace_complete(struct tracing *tracing, enum setting setting, struct offers *offers)
{
	bool has_patterns = SETTING_BIT(setting) & PATTERN_SETTINGS;
	const char *obstacle = tracing_obstacle(
		tracing, setting == SETTING_ROOTS ? TRACER_GRAPH : TRACER_FUNCTION);
	struct trace_settings settings;
	const char *untraceable, *caller = NULL;
	struct error error;

	if (obstacle && has_patterns) {
		offers_hint(offers, true, "%s", obstacle);
		return;
	}
	if (has_patterns && !tracing_load_lists(tracing)) {
		offers->completion.is_provisional = true;
		offers_hint(offers, false, "reading the kernel's list of functions");
		return;
	}

	bool is_valid =
		try_setting(tracing, setting, offers->text, &settings, &untraceable, &error);
	if (untraceable && !strcmp(untraceable, offers->word))
		caller = nearest_traceable_caller(tracing->session->profile,
						  &tracing->driver.functions, untraceable);
	if (caller) {
		offers_hint(offers, true, "%s. Tab takes its nearest traceable caller, %s",
			    error.message, caller);
		offer(offers, caller, caller);
	} else {
		offers_hint(offers, !is_valid, "%s", is_valid ? "" : error.message);
		if (has_patterns)
			offer_patterns(offers, &tracing->driver.functions);
		if (!is_valid && !untraceable && offers->completion.candidates.count)
			excuse_unfinished_name(offers, tracing, setting);
	}
	trace_settings_free(&settings);
}
