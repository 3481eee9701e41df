/* Where the code, names and lines of a profile's image are read from: its file, or the kernel. */
#pragma once

#include "model/event.h"
#include "symbols/object_symbols.h"
#include "symbols/symbol_paths.h"

/* A zeroed one is closed. */
struct annotated_file {
	const struct image *image;
	struct object_file *file;   /* NULL for a kernel without --vmlinux */
	struct object_file *memory; /* the running kernel's, or NULL */
	uint64_t memory_slide;	    /* from the addresses of `file` to those in it */
	char *path;
	uid_t owner;	    /* -1 for a container's file, whose owner means nothing here */
	bool is_unverified; /* the profile has no build id to check it by */
};

/*
 * `sampled` is what a live session has open, which is right whatever has become of the path; or
 * NULL. `release` is that of the kernel that the profile was taken on.
 */
bool annotated_file_open(struct annotated_file *code, const struct image *image,
			 const struct object_file *sampled, const char *release,
			 const struct symbol_paths *where, struct error *error);
void annotated_file_close(struct annotated_file *code);
