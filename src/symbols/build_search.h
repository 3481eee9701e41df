/* Finds the very build that a profile names, which may come from another machine. */
#pragma once

#include "base/error.h"
#include "symbols/object_file.h"

/* Start with the first four set and the rest zero. */
struct build_search {
	const char *path, *name, *build_id; /* as in the profile; each may be "" */
	const char *symfs;		    /* may be NULL */

	struct object_file *file; /* the caller closes it */
	char *found_at;		  /* and frees this */
	struct error error;	  /* about the first file that was of another build */
};

/* Tries one file, unless the build has been found. Takes over `fd`, which may be -1. */
bool build_search_try(struct build_search *search, int fd, const char *where);
/* Tries the usual places. If that fails, `error` says what to do. */
bool build_search_run(struct build_search *search);
