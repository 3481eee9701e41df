#include "annotate/script_listing.h"

#include <ctype.h>

enum {
	/* A function's first line may be a decorator, or in Java the first after its heading. */
	LONGEST_HEADING = 50
};

/* A profile has no checksum of a script, but a definition that has moved gives a change away. */
struct language {
	const char *name;
	bool (*defines)(const struct function *function, const text_list *lines);
	const char *subfolders[4];
};

/* Whether one of the lines has the last part of the function's name. */
static bool is_named_in(const struct function *function, const text_list *lines, int64_t first,
			int64_t last)
{
	const char *name = strchr(function->name, '\0');

	while (name > function->name && !strchr(". ", name[-1]))
		name--;
	for (int64_t line = MAX(first, 1); line <= MIN(last, (int64_t)lines->count); line++)
		if (strstr(lines->items[line - 1], name))
			return true;
	return false;
}

static bool python_defines(const struct function *function, const text_list *lines)
{
	const char *first = lines->items[function->first_line - 1];
	bool is_decorated = first[strspn(first, " ")] == '@';

	/* A lambda, a comprehension or the whole file. */
	return text_ends_with(function->name, ">") ||
	       is_named_in(function, lines, function->first_line,
			   function->first_line + (is_decorated ? LONGEST_HEADING : 0));
}

static bool java_defines(const struct function *function, const text_list *lines)
{
	const char *method = strrchr(function->name, '.') ?: function->name;

	/* Compilers make up the names of constructors, lambdas and bridges. */
	return strpbrk(method, "<$") ||
	       is_named_in(function, lines, (int64_t)function->first_line - LONGEST_HEADING,
			   function->first_line);
}

static bool javascript_defines(const struct function *function, const text_list *lines)
{
	/* The name may come from an assignment above it, or from the class of a constructor. */
	return strpbrk(function->name, "(<[") || isupper((uint8_t)*function->name) ||
	       is_named_in(function, lines, (int64_t)function->first_line - 2,
			   function->first_line + 1);
}

static const struct language *language_of(const struct function *function)
{
	static const struct language languages[] = {
		{ "python", python_defines, { NULL } },
		{ "java", java_defines, { "src/main/java", "src/test/java", "src" } },
		{ "javascript", javascript_defines, { NULL } },
	};
	static const struct language other;

	for (size_t i = 0; i < ARRAY_SIZE(languages); i++)
		if (!strcmp(function->image->language, languages[i].name))
			return &languages[i];
	return &other;
}

/* Returns whether there is a file to look for. If not, a note says why. */
static bool has_source(struct listing *listing, const struct function *function)
{
	const char *path = function->file;

	if (*path == '<' || *path == '[')
		listing_add_note(listing,
				 "no source: the interpreter calls it %s, which is not a file",
				 path);
	else if (text_starts_with(path, "node:"))
		listing_add_note(listing, "no source: %s is built into Node", path);
	else if (!function->first_line && function_is_in_script(function))
		listing_add_note(listing, "no source: its runtime has no line numbers for %s",
				 function->name);
	return !listing->note.count;
}

struct listing script_listing_make(const struct function *function, struct source_origin origin,
				   const struct symbol_paths *where)
{
	const struct language *language = language_of(function);
	struct listing listing = { 0 };
	const char *path = function->file;

	if (!*path) {
		listing_add_note(&listing, "%s", function->note);
		return listing;
	}
	listing.name = listing_keep(&listing, function->name);
	if (!has_source(&listing, function))
		return listing;
	source_reader_add(&(struct source_reader){ &listing, where, origin,
						   .subfolders = language->subfolders },
			  path);

	text_list *lines = &listing.files.items[0].lines;
	if (lines->count && (MAX(function->first_line, function->last_line) > lines->count ||
			     (language->defines && !language->defines(function, lines)))) {
		listing_add_note(&listing,
				 "no source: %s does not have this function at line %u, so it is "
				 "not the text that ran",
				 path, function->first_line);
		text_list_free(lines);
	}
	return listing;
}
