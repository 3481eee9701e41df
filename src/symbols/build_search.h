/* Finds the very build that a profile names, which may come from another machine. */
#pragma once

#include "base/error.h"
#include "symbols/object_file.h"

/* What is known of a file that has no build id, and so can only be taken on trust. */
struct file_origin {
	bool is_this_machine;
	uint64_t inode;	  /* 0 if it is not known */
	uint64_t used_by; /* by the wall clock: a file that is newer is another build */
};

/* Start with the first group set and the rest zero. */
struct build_search {
	const char *path, *name, *build_id; /* as in the profile; each may be "" */
	const char *symfs;		    /* may be NULL */
	const struct file_origin *origin;   /* NULL takes any file at that path */

	struct object_file *file; /* the caller closes it */
	char *found_at;		  /* and frees this */
	struct error error;	  /* about the first file that was of another build */
};

/* Tries one file, unless the build has been found. Takes over `fd`, which may be -1. */
bool build_search_try(struct build_search *search, int fd, const char *where);
/* Tries the usual places. If that fails, `error` says what to do. */
bool build_search_run(struct build_search *search);
