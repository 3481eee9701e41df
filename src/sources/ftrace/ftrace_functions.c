#include "sources/ftrace/ftrace_functions.h"

#include "base/file.h"
#include "base/map.h"
#include "linux/tracefs.h"

#include <ctype.h>
#include <fnmatch.h>

#define MODULE_MARK ":mod:"

/* The kernel's own limit. */
enum {
	NAME_SIZE = 512
};

void ftrace_functions_parse(struct ftrace_functions *functions, char *text)
{
	*functions = (struct ftrace_functions){ .text = text };
	for (char *line; (line = text_next_line(&text));) {
		struct traceable function = { .name = strsep(&line, " "), .module = "" };

		if (line && *line++ == '[')
			function.module = strsep(&line, "]");
		/* A weak function that was overridden keeps its place, but has no name. */
		if (text_starts_with(function.name, "__ftrace_invalid_address__"))
			function.name = "";
		vec_push(&functions->list, function);
	}
}

static uint64_t hash_modules(void)
{
	char *text = file_read(AT_FDCWD, "/proc/modules"), *rest = text;
	uint64_t hash = 0;

	for (char *line; (line = text_next_line(&rest));)
		hash = hash_text(hash, strsep(&line, " "));
	free(text);
	return hash;
}

bool ftrace_functions_are_current(const struct ftrace_functions *functions)
{
	return functions->modules == hash_modules();
}

bool ftrace_functions_load(struct ftrace_functions *functions, int tracefs, struct error *error)
{
	uint64_t modules = hash_modules();
	char *text = tracefs_read(tracefs, error, "available_filter_functions");

	ftrace_functions_parse(functions, text);
	functions->modules = modules;
	return text;
}

void ftrace_functions_free(struct ftrace_functions *functions)
{
	vec_free(&functions->list);
	text_replace(&functions->text, NULL);
}

static bool is_plain(const char *pattern)
{
	return !strpbrk(pattern, "*?[:");
}

/* Cuts the last of the suffixes that the compiler gives its copies. False if there is none. */
static bool cut_suffix(char *name)
{
	char *dot = strrchr(name, '.');

	if (dot)
		*dot = '\0';
	return dot;
}

static bool glob_matches_a_stem(const char *glob, const char *name)
{
	char stem[NAME_SIZE];

	if (!strchr(name, '.'))
		return false;
	text_copy(stem, name);
	while (cut_suffix(stem))
		if (!fnmatch(glob, stem, 0))
			return true;
	return false;
}

bool ftrace_pattern_matches(const char *pattern, const struct traceable *function)
{
	/* This settles it for nearly all of some 50,000 functions. */
	if (isalnum((unsigned char)*pattern) && *pattern != *function->name)
		return false;

	const char *name = function->name, *module = strstr(pattern, MODULE_MARK);
	size_t length = module ? (size_t)(module - pattern) : strlen(pattern);
	char glob[NAME_SIZE];

	if (!*name || length >= sizeof(glob) ||
	    (module && fnmatch(module + strlen(MODULE_MARK), function->module, 0) != 0))
		return false;
	if (!length)
		return module;
	if (!strncmp(name, pattern, length) && (!name[length] || name[length] == '.'))
		return true;
	if (is_plain(pattern))
		return false;
	memcpy(glob, pattern, length);
	glob[length] = '\0';
	return !fnmatch(glob, name, 0) || glob_matches_a_stem(glob, name);
}

bool ftrace_patterns_match(const text_list *patterns, const struct traceable *function)
{
	vec_foreach(pattern, patterns)
		if (ftrace_pattern_matches(*pattern, function))
			return true;
	return false;
}

/* Whether the name, or the name without some of its suffixes, is among those hashed. */
static bool is_listed(const struct map *names, const char *name)
{
	char stem[NAME_SIZE];

	if (map_find(names, hash_text(0, name)))
		return true;
	if (!strchr(name, '.'))
		return false;
	text_copy(stem, name);
	while (cut_suffix(stem))
		if (map_find(names, hash_text(0, stem)))
			return true;
	return false;
}

u32_vec ftrace_functions_match(const struct ftrace_functions *functions, const text_list *patterns)
{
	struct map names = { 0 };
	text_list globs = { 0 };
	u32_vec places = { 0 };

	/* A narrowed graph has thousands of plain names. */
	vec_foreach(pattern, patterns) {
		if (is_plain(*pattern))
			map_insert(&names, hash_text(0, *pattern));
		else
			text_list_add(&globs, *pattern);
	}
	for (uint32_t place = 0; patterns->count && place < functions->list.count; place++) {
		const struct traceable *function = &functions->list.items[place];

		if (*function->name &&
		    (is_listed(&names, function->name) || ftrace_patterns_match(&globs, function)))
			vec_push(&places, place);
	}
	text_list_free(&globs);
	map_free(&names);
	return places;
}

/* The kernel takes no module after a root, and does not know [^a]. */
static bool is_kernel_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[") && !strpbrk(pattern, ":^");
}

text_list ftrace_functions_spell(const struct ftrace_functions *functions,
				 const text_list *patterns)
{
	text_list words = { 0 };

	vec_foreach(pattern, patterns) {
		u32_vec places = ftrace_functions_match(functions, &(text_list){ pattern, 1, 1 });
		char *copies = xasprintf("%s.*", *pattern);

		vec_foreach(place, &places) {
			const char *word = functions->list.items[*place].name;

			/* For each word, the kernel looks up the name of every function. */
			if (is_kernel_glob(*pattern))
				word = fnmatch(*pattern, word, 0) ? copies : *pattern;
			if (!text_list_has(&words, word))
				text_list_add(&words, word);
		}
		free(copies);
		vec_free(&places);
	}
	return words;
}
