#include "sources/ftrace/trace_settings.h"

#include "base/clock.h"
#include "base/suggest.h"
#include "base/units.h"

enum {
	DEFAULT_DEPTH = 12,
	DEEPEST = 200
};

struct trace_settings trace_settings_default(void)
{
	return (struct trace_settings){
		.depth = DEFAULT_DEPTH, .with_sleep = true, .narrow = true, .on = true
	};
}

struct trace_settings trace_settings_copy(const struct trace_settings *settings)
{
	struct trace_settings copy = *settings;

	copy.roots = text_list_copy(&settings->roots);
	copy.filter = text_list_copy(&settings->filter);
	copy.notrace = text_list_copy(&settings->notrace);
	return copy;
}

void trace_settings_free(struct trace_settings *settings)
{
	text_list_free(&settings->roots);
	text_list_free(&settings->filter);
	text_list_free(&settings->notrace);
}

static void set_patterns(text_list *patterns, const char *text)
{
	text_list_free(patterns);
	text_list_split(patterns, text, " ,\t\n");
}

static bool set_roots(struct trace_settings *settings, const char *text, struct error *error)
{
	/* The flat tracer's filter would hide the callees. */
	if (settings->mode == MODE_FLAT)
		text_list_free(&settings->filter);
	set_patterns(&settings->roots, text);
	settings->mode = settings->roots.count ? MODE_ROOTS : MODE_NONE;
	settings->on = true;
	if (!text_list_has(&settings->roots, "all"))
		return true;
	if (settings->roots.count > 1)
		return error_reject(
			error,
			"'all' means a graph with no root, so it cannot go with other roots");
	text_list_free(&settings->roots);
	settings->mode = MODE_ALL;
	return true;
}

static bool set_switch(bool *value, const char *text, struct error *error)
{
	*value = !strcmp(text, "on");
	return *value || !strcmp(text, "off") ||
	       error_reject(error, "'%s' is neither on nor off", text);
}

bool trace_settings_set(struct trace_settings *settings, enum setting setting, const char *text,
			struct error *error)
{
	uint64_t number;

	switch (setting) {
	case SETTING_ROOTS:
		return set_roots(settings, text, error);
	case SETTING_FUNCTIONS:
		text_list_free(&settings->roots);
		settings->mode = MODE_FLAT;
		settings->on = true;
		set_patterns(&settings->filter, text);
		return true;
	case SETTING_FILTER:
	case SETTING_NOTRACE:
		set_patterns(setting == SETTING_FILTER ? &settings->filter : &settings->notrace,
			     text);
		return true;
	case SETTING_DEPTH:
		if (!text_to_number(text, DEEPEST, &number))
			return error_reject(error,
					    "'%s' is not a depth; give a number from 1 to %d, or 0 "
					    "for no limit",
					    text, DEEPEST);
		settings->depth = (unsigned)number;
		settings->has_depth = true;
		return true;
	case SETTING_THRESHOLD:
		return units_parse_duration(text, MICROSECOND, &settings->threshold) ||
		       error_reject(error, "'%s' is not a time; write it like 250us, 5ms or 1s",
				    text);
	case SETTING_INTERRUPTS:
		return set_switch(&settings->with_interrupts, text, error);
	case SETTING_SLEEP_TIME:
		return set_switch(&settings->with_sleep, text, error);
	case SETTING_NARROW:
		return set_switch(&settings->narrow, text, error);
	default:
		return set_switch(&settings->on, text, error);
	}
}

void trace_settings_describe(const struct trace_settings *settings, struct setting_value *values)
{
	values[SETTING_ROOTS].items = text_list_copy(&settings->roots);
	if (settings->mode == MODE_ALL)
		text_list_add(&values[SETTING_ROOTS].items, "all");
	values[SETTING_FUNCTIONS].items = text_list_copy(&settings->filter);
	values[SETTING_FILTER].items = text_list_copy(&settings->filter);
	values[SETTING_NOTRACE].items = text_list_copy(&settings->notrace);
	values[SETTING_DEPTH].text = xasprintf("%u", settings->depth);
	values[SETTING_THRESHOLD].is_on = settings->threshold;
	values[SETTING_THRESHOLD].text =
		settings->threshold % MILLISECOND
			? xasprintf("%.9gus", (double)settings->threshold / MICROSECOND)
			: xasprintf("%.9gms", (double)settings->threshold / MILLISECOND);
	values[SETTING_INTERRUPTS].is_on = settings->with_interrupts;
	values[SETTING_SLEEP_TIME].is_on = settings->with_sleep;
	values[SETTING_NARROW].is_on = settings->narrow;
	values[SETTING_TRACING].is_on = settings->on;
}

static bool lists_differ(const text_list *a, const text_list *b)
{
	bool differ = a->count != b->count;

	for (size_t i = 0; !differ && i < a->count; i++)
		differ = strcmp(a->items[i], b->items[i]) != 0;
	return differ;
}

bool trace_settings_change_counts(const struct trace_settings *a, const struct trace_settings *b)
{
	return a->mode != b->mode || lists_differ(&a->roots, &b->roots) ||
	       lists_differ(&a->filter, &b->filter) || lists_differ(&a->notrace, &b->notrace) ||
	       a->depth != b->depth || a->threshold != b->threshold ||
	       a->with_interrupts != b->with_interrupts || a->with_sleep != b->with_sleep ||
	       a->narrow != b->narrow;
}

enum ftrace_tracer trace_settings_tracer(const struct trace_settings *settings)
{
	return settings->mode == MODE_FLAT ? TRACER_FUNCTION : TRACER_GRAPH;
}

static bool explain_no_match(const char *pattern, const struct ftrace_functions *functions,
			     const struct kernel_symbols *kernel, const char **untraceable,
			     struct error *error)
{
	struct suggestions near = { .wanted = pattern };

	if (symbol_table_find_name(&kernel->table, pattern)) {
		*untraceable = pattern;
		return error_reject(
			error,
			"%s cannot be traced: the kernel was built with no ftrace hook in it",
			pattern);
	}
	if (strpbrk(pattern, "*?[") || strstr(pattern, ":mod:"))
		return error_reject(error, "'%s' matches no kernel function that can be traced",
				    pattern);
	if (strchr(pattern, ':'))
		return error_reject(error, "'%s' is a user function; make it a root by itself",
				    pattern);
	vec_foreach(function, &functions->list)
		suggest_consider(&near, function->name);
	return error_reject(
		error, "no kernel function '%s' can be traced%s", pattern,
		near.count ? suggest_phrase(&near)
			   : "; it may have been inlined, or be in a module that is not loaded");
}

/* How many functions match the pattern; `*excluded` is how many of those also match `notrace`. */
static size_t count_matches(const char *pattern, const struct ftrace_functions *functions,
			    const text_list *notrace, size_t *excluded)
{
	size_t count = 0;

	*excluded = 0;
	vec_foreach(function, &functions->list) {
		if (ftrace_pattern_matches(pattern, function)) {
			count++;
			*excluded += ftrace_patterns_match(notrace, function);
		}
	}
	return count;
}

bool trace_settings_check(const struct trace_settings *settings,
			  const struct ftrace_functions *functions,
			  const struct kernel_symbols *kernel, const char **untraceable,
			  struct error *error)
{
	const text_list *lists[] = { &settings->roots, &settings->filter, &settings->notrace };
	size_t left_in_filter = 0;

	*untraceable = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		vec_foreach(pattern, lists[i]) {
			size_t excluded, count = count_matches(*pattern, functions,
							       &settings->notrace, &excluded);

			if (!count)
				return explain_no_match(*pattern, functions, kernel, untraceable,
							error);
			if (lists[i] == &settings->roots && excluded == count)
				return error_reject(error, "%s cannot be both a root and excluded",
						    *pattern);
			left_in_filter += lists[i] == &settings->filter ? count - excluded : 0;
		}
	}
	return left_in_filter || !settings->filter.count || settings->roots.count ||
	       error_reject(error, "every function in the filter is also excluded");
}
