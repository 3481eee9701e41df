#include "engine/completion.h"

#include "base/units.h"
#include "model/views.h"

enum {
	MOST_CANDIDATES = 30
};

#define CONFIRMATION "Enter confirms, Esc cancels"

struct offers {
	struct completion *completion;
	const char *word; /* the end of the text, which is being completed */
	char *common;	  /* what all replacements start with */
};

static void offer(struct offers *offers, const char *replacement, const char *shown)
{
	text_list *candidates = &offers->completion->candidates;
	size_t same = 0;

	if (!offers->common)
		offers->common = xstrdup(replacement);
	while (offers->common[same] && offers->common[same] == replacement[same])
		same++;
	offers->common[same] = '\0';
	if (candidates->count < MOST_CANDIDATES) {
		char *clean = text_sanitize(shown);

		if (!text_list_has(candidates, clean))
			text_list_add(candidates, clean);
		free(clean);
	}
}

static void offer_if_prefix(struct offers *offers, const char *name)
{
	if (*offers->word && text_starts_with(name, offers->word))
		offer(offers, name, name);
}

/* A process can be found by the start of its PID or by a part of its name. */
static void complete_pids(struct offers *offers, const struct live *live, const char *text)
{
	u32_vec pids = *offers->word ? procfs_processes() : (u32_vec){ 0 };
	struct scope scope = { 0 };
	char comm[COMM_SIZE];
	struct error error;

	vec_foreach(pid, &pids) {
		char *digits = xasprintf("%u", *pid);

		if (procfs_comm(*pid, comm) &&
		    (text_starts_with(digits, offers->word) || strstr(comm, offers->word))) {
			char *shown = xasprintf("%s %s", digits, comm);

			offer(offers, digits, shown);
			free(shown);
		}
		free(digits);
	}
	vec_free(&pids);
	if (offers->completion->candidates.count > 1 &&
	    !text_starts_with(offers->common, offers->word))
		text_replace(&offers->common, NULL);

	offers->completion->is_problem =
		!sampling_parse_scope(&live->sampling, text, &scope, &error);
	offers->completion->hint =
		offers->completion->is_problem ? xstrdup(error.message) : scope_describe(&scope);
	scope_free(&scope);
}

/* A tracepoint can also be found by the part of its name after the colon. */
static void complete_event(struct offers *offers, struct weighing *weighing, const char *text)
{
	struct completion *completion = offers->completion;
	const text_list *names = weighing_names(weighing);
	struct event_spec spec;
	struct error error;

	vec_foreach(name, names)
		if (offers->word == text && text_starts_with(*name, text))
			offer(offers, *name, *name);
	for (size_t i = 0, found = completion->candidates.count; !found && i < names->count; i++) {
		const char *colon = strchr(names->items[i], ':');

		if (colon && offers->word == text && text_starts_with(colon + 1, text))
			offer(offers, names->items[i], names->items[i]);
	}
	if (offers->common && !strstr(offers->common, offers->word))
		text_replace(&offers->common, NULL);
	if (weighing_check(weighing, text, &spec, &error)) {
		completion->hint = xasprintf(
			"Measures %s. Others: cpu, off-cpu, wall, alloc, page-faults, a tracepoint",
			event_spec_meaning(&spec));
		return;
	}
	completion->is_problem = !completion->candidates.count || text_list_has(names, text);
	completion->hint = xstrdup(
		completion->is_problem ? error.message : "not a whole name yet; Tab completes it");
}

static void check_probe(struct completion *completion, const char *text)
{
	struct probe_spec spec;
	struct error error;

	completion->is_problem = !probe_spec_parse(&spec, text, &error) && *text;
	completion->hint = xstrdup(completion->is_problem
					   ? error.message
					   : "Add sum=ARG, hist=ARG, time, or if ARG OP NUMBER. "
					     "ARG is a parameter's name, or arg0, arg1...");
	probe_spec_free(&spec);
}

static void complete_probe(struct offers *offers, const struct live *live,
			   const struct profile *profile)
{
	const char *colon = strchr(offers->word, ':');
	size_t image_length = colon && colon[1] != ':' ? (size_t)(colon - offers->word) : 0;
	const char *image = offers->word;

	offers->word += image_length ? image_length + 1 : 0;
	/* The catalog has the demangled names that were sampled; the tables have all the rest. */
	vec_foreach(function, &profile->catalog.functions)
		if (*function && (*function)->image->kind == IMAGE_FILE &&
		    !((*function)->flags & FUNCTION_INLINED) &&
		    !strncmp((*function)->image->name, image, image_length))
			offer_if_prefix(offers, (*function)->name);
	vec_foreach(each, &live->resolver.files.files)
		if ((*each)->names && !strncmp(text_basename((*each)->path), image, image_length))
			vec_foreach(symbol, &(*each)->names->symbols.symbols)
				if (symbol->kind != SYMBOL_STUB)
					offer_if_prefix(
						offers,
						symbol_name(&(*each)->names->symbols, symbol));
}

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

static void complete_patterns(struct offers *offers, struct tracing *tracing, const char *text)
{
	const struct ftrace_functions *functions = &tracing->driver.functions;
	text_list patterns = { 0 };

	text_list_split(&patterns, text, " ,");
	vec_foreach(function, &functions->list)
		offer_if_prefix(offers, function->name);
	if (patterns.count && !offers->completion->hint && !text_list_has(&patterns, "all")) {
		u32_vec places = ftrace_functions_match(functions, &patterns);

		offers->completion->hint =
			xasprintf("matches %s function%s", units_count(places.count).text,
				  units_plural(places.count));
		vec_free(&places);
	}
	text_list_free(&patterns);
}

/* A name that is still being typed is no mistake, unless something else is wrong too. */
static void excuse_unfinished_name(struct offers *offers, const struct tracing *tracing,
				   enum setting setting, const char *text)
{
	char *as_glob = xasprintf("%s*", text);
	struct trace_settings settings;
	const char *untraceable;
	struct error error;

	if (tracing_try(tracing, setting, as_glob, &settings, &untraceable, &error)) {
		free(offers->completion->hint);
		offers->completion->hint = xasprintf(
			"not a whole name yet; Tab completes it, and %s* takes all that start so",
			offers->word);
		offers->completion->is_problem = false;
	}
	trace_settings_free(&settings);
	free(as_glob);
}

static void complete_tracing(struct offers *offers, struct tracing *tracing,
			     const struct profile *profile, enum setting setting, const char *text)
{
	struct completion *completion = offers->completion;
	bool has_patterns = setting <= SETTING_NOTRACE;
	struct trace_settings settings;
	const char *untraceable, *caller = NULL;
	struct error error;

	const char *obstacle = tracing_obstacle(
		tracing, setting == SETTING_ROOTS ? TRACER_GRAPH : TRACER_FUNCTION);
	if (obstacle && has_patterns) {
		completion->is_problem = true;
		completion->hint = xstrdup(obstacle);
		return;
	}
	if (has_patterns && !tracing_load_lists(tracing)) {
		completion->is_provisional = true;
		completion->hint = xstrdup("reading the kernel's list of functions");
		return;
	}
	completion->is_problem =
		!tracing_try(tracing, setting, text, &settings, &untraceable, &error);
	if (untraceable && !strcmp(untraceable, offers->word))
		caller = nearest_traceable_caller(profile, &tracing->driver.functions, untraceable);
	if (caller) {
		completion->hint = xasprintf("%s. Tab takes its nearest traceable caller, %s",
					     error.message, caller);
		offer(offers, caller, caller);
	} else {
		completion->hint = completion->is_problem ? xstrdup(error.message)
				   : has_patterns	  ? NULL
							  : xstrdup(CONFIRMATION);
		if (has_patterns)
			complete_patterns(offers, tracing, text);
		if (completion->is_problem && !untraceable && completion->candidates.count)
			excuse_unfinished_name(offers, tracing, setting, text);
	}
	trace_settings_free(&settings);
}

struct completion completion_make(struct live *live, const struct profile *profile,
				  enum setting setting, const char *text)
{
	struct completion completion = { setting, .asked = xstrdup(text) };
	struct offers offers = { &completion, text + strlen(text), NULL };

	/* Pasted text asks once for each character. */
	tracing_keep_alive(&live->tracing);
	bool is_probe = setting == SETTING_PROBE || setting == SETTING_EDIT_PROBE;
	bool names_user_code = is_probe || setting == SETTING_USER_ROOT ||
			       (setting == SETTING_ROOTS && probe_spec_names_user_code(text));

	if (is_probe)
		check_probe(&completion, text);
	else if (setting > SETTING_PROBE && setting < SETTING_ROOTS && !names_user_code &&
		 setting != SETTING_CROSSING)
		completion.hint = xstrdup(CONFIRMATION);
	if (setting == SETTING_CROSSING)
		setting = SETTING_ROOTS;
	/* A probe's name may have spaces and commas in it. */
	while (offers.word > text && (names_user_code || !strchr(" ,", offers.word[-1])))
		offers.word--;
	if (setting == SETTING_PIDS)
		complete_pids(&offers, live, text);
	else if (setting == SETTING_EVENT)
		complete_event(&offers, &live->weighing, text);
	else if (names_user_code)
		complete_probe(&offers, live, profile);
	else if (setting >= SETTING_ROOTS)
		complete_tracing(&offers, &live->tracing, profile, setting, text);

	char *completed = xasprintf("%.*s%s", (int)(offers.word - text), text,
				    offers.common ? offers.common : offers.word);
	char *hint = text_sanitize(completion.hint ? completion.hint : "");
	completion.completed = text_sanitize(completed);
	free(completion.hint);
	completion.hint = hint;
	free(completed);
	free(offers.common);
	return completion;
}

struct completion completion_copy(const struct completion *completion)
{
	struct completion copy = { completion->setting,
				   .candidates = text_list_copy(&completion->candidates),
				   .is_problem = completion->is_problem,
				   .is_provisional = completion->is_provisional };

	text_replace(&copy.asked, completion->asked);
	text_replace(&copy.completed, completion->completed);
	text_replace(&copy.hint, completion->hint);
	return copy;
}

void completion_free(struct completion *completion)
{
	free(completion->asked);
	free(completion->completed);
	free(completion->hint);
	text_list_free(&completion->candidates);
	*completion = (struct completion){ 0 };
}
