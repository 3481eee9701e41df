/* Finds and reads the source files of a listing. */
#pragma once

#include "annotate/listing.h"
#include "symbols/symbol_paths.h"

#include <fcntl.h>

/* What is known of the program that has named the files. */
struct source_origin {
	int root;	    /* of its paths, or AT_FDCWD */
	uid_t owner;	    /* -1 if that is not known */
	uint64_t time;	    /* when it was built or started, by the wall clock */
	const char *folder; /* that it works in, or NULL */
};

static inline struct source_origin source_origin_unknown(uint64_t time)
{
	return (struct source_origin){ AT_FDCWD, (uid_t)-1, .time = time };
}

/* Start with the first three or four set and the rest zero. */
struct source_reader {
	struct listing *listing;
	const struct symbol_paths *where;
	struct source_origin origin;
	const char *const *subfolders; /* where a project keeps a relative path; ends in NULL */
	size_t bytes;
	bool lacks_room; /* for a file, and a note says so */
	bool has_withheld;
};

/* Adds the file to the listing. If that is the first and cannot be shown, a note says why. */
void source_reader_add(struct source_reader *reader, const char *path);
