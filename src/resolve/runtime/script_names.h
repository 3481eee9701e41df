/* The source files, functions and lines of every runtime, as images, functions and locations. */
#pragma once

#include "model/emitter.h"

/* Start with `emitter` set and the rest zero. */
struct script_names {
	struct emitter *emitter;
	struct map images;	/* by the hash of a language and a path */
	struct map image_names; /* by hash */
	struct map functions;	/* by id, for when one turns up inlined */
	struct map locations;	/* by function and line */
	struct map unknown;	/* the locations of no function */
};

struct script_source {
	const char *language, *path, *name;
	uint32_t first_line, last_line, column; /* from 1; 0 if they are not known */
};

/* It holds for the whole session, so keep it: finding it again hashes its names. Zero is none. */
struct script_function {
	uint32_t id, image;
};

struct script_function script_names_function(struct script_names *names,
					     struct script_source source);
/* `line` is 0 if it is not known. */
uint32_t script_names_location(struct script_names *names, struct script_function function,
			       uint32_t line, bool is_inlined);
/* A frame `[unknown]`, where `note` says why. */
uint32_t script_names_unknown(struct script_names *names, const char *language, const char *note);
bool script_names_is_unknown(const struct script_names *names, uint32_t location);
/* Code that a runtime has made for its own use, such as a stub. It counts as native. */
uint32_t script_names_stub(struct script_names *names, const char *image, const char *name);
/* Code of which only the sort is known. Like `[unknown]`, it gives way to a perf map's name. */
uint32_t script_names_nameless(struct script_names *names, const char *image, const char *label,
			       const char *note);
void script_names_free(struct script_names *names);
