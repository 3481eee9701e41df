/* Disassembles a function, and finds the source of each instruction. It reads files. */
#pragma once

#include "annotate/annotated_file.h"
#include "annotate/source_reader.h"

struct listing_request {
	const struct function *function;
	uint64_t known_address; /* in it, as sampled; or 0 */
	uint64_t target;	/* if not 0, list the function here in the same image instead */
	const struct object_file *sampled; /* see annotated_file_open() */
	const char *release;		   /* of the profile's kernel */
	bool may_download;		   /* not on a screen, where nothing could call it off */
	struct source_origin origin;	   /* of a function in a script */
};

/* `cache` keeps the last image open for the next call; close it at the end. */
struct listing listing_make(const struct listing_request *request, const struct symbol_paths *where,
			    struct annotated_file *cache);
