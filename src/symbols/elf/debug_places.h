/* Looks for a file that debug information names, and says what was wrong if none will do. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

struct debug_search {
	const char *path;  /* of the binary, as its process sees it */
	int root;	   /* that process's root directory, or -1 if it is ours */
	const char *symfs; /* may be NULL */
};

struct debug_taker {
	/* `fd` is closed afterwards. `why_not` goes on from the path: "is from another build". */
	bool (*take)(void *owner, int fd, struct error *why_not);
	void *owner;
};

/*
 * Offers the files at `paths` in the process's root, then in ours, then below --symfs, until one is
 * taken. It frees the list. `miss`, if it is still empty, is told of the first one that is refused.
 */
bool debug_places_try(text_list *paths, const struct debug_search *search, struct debug_taker taker,
		      struct error *miss);
/* Adds `name` to `paths`, from the folder of the file `beside` unless it is absolute. */
void debug_places_add(text_list *paths, const char *beside, const char *name);
/* Where an open file is, or "". */
NEVER_NULL char *debug_places_path_of(int fd);
/*
 * Adds where perf's cache, or an unpacked `perf archive`, has a build's "/elf", "/debug", "/vdso"
 * or
 * "/kallsyms". `symfs` may be NULL.
 */
void debug_places_add_cached(text_list *paths, const char *symfs, const char *build_id,
			     const char *part);
