#include "annotate/script_listing.h"

enum {
	/* A function's first line may be that of a decorator. */
	LONGEST_HEADING = 50
};

/* A profile has no checksum of a script, but a definition that has moved gives a change away. */
static bool is_defined_there(const struct function *function, const text_list *lines)
{
	const char *name = (strrchr(function->name, '.') ?: function->name - 1) + 1;

	if (function->last_line > lines->count || !function->first_line)
		return false;
	/* A lambda, a comprehension or the whole file. */
	if (*name == '<')
		return true;

	const char *first = lines->items[MIN(function->first_line, lines->count) - 1];
	size_t count = first[strspn(first, " ")] == '@' ? LONGEST_HEADING : 1;
	for (size_t line = function->first_line; count-- && line <= lines->count; line++)
		if (strstr(lines->items[line - 1], name))
			return true;
	return false;
}

struct listing script_listing_make(const struct function *function, struct source_origin origin,
				   const struct symbol_paths *where)
{
	struct listing listing = { 0 };
	const char *path = function->image->path;

	if (!*path) {
		listing_add_note(&listing, "%s", function->note);
		return listing;
	}
	listing.name = listing_keep(&listing, function->name);
	if (*path == '<') {
		listing_add_note(&listing,
				 "no source: the interpreter calls it %s, which is no file", path);
		return listing;
	}
	source_reader_add(&(struct source_reader){ &listing, where, .origin = origin }, path);

	text_list *lines = &listing.files.items[0].lines;
	if (lines->count && !is_defined_there(function, lines)) {
		listing_add_note(&listing,
				 "no source: %s does not have this function at line %u, so it is "
				 "not the text that ran",
				 path, function->first_line);
		text_list_free(lines);
	}
	return listing;
}
