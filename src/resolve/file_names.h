/*
 * Loads the files that samples fall in, and names addresses in them. The unwind table comes first,
 * since stacks wait for it; names follow, and get better as debug files arrive.
 */
#pragma once

#include "resolve/inlines.h"
#include "resolve/mapped_file.h"
#include "symbols/object_symbols.h"

/* One build as an image in the event stream, whichever processes map it and by whatever path. */
struct sampled_file {
	char *path;
	uint32_t image;
	struct object_file *object; /* NULL if it cannot be read, and then `problem` says why */
	char *problem;
	char *loop_note; /* why its interpreter's loop is in stacks, if that is known */
	const struct object_file *names; /* NULL until its symbols have been read */
	bool is_downloading, is_let_go;
	bool is_on_trust; /* a file of records has no build id for it */
	struct inline_queue inlines;
	struct map locations; /* by address */
	struct map functions; /* by the start of a symbol in `names` */
	struct map nameless;  /* the same for functions without one, by their unwind entries */
	code_site_vec sites;
};

extern const struct job_queue loader_queue;

struct file_names {
	const struct resolve_context *context;
	void (*on_loaded)(void *owner);
	void *owner;
	VEC(struct sampled_file *) files;
	struct map by_identity;		      /* their objects, or else their names and problems */
	VEC(struct sampled_file *) downloads; /* the first is in progress */
	struct download_progress progress;
	bool is_letting_go, download_failed, lacks_descriptors;
};

void file_names_free(struct file_names *names);
/* NULL while the file is being loaded; `on_loaded` is called when any has been, or its names. */
struct sampled_file *file_names_load(struct file_names *names, struct mapped_file *file);
uint32_t file_names_location(struct file_names *names, struct sampled_file *file, uint64_t address);
/* Sets the file's `loop_note`, for the stacks so far too. */
void file_names_explain_loop(const struct resolve_context *context, struct sampled_file *file,
			     const char *note);
/* The file of a function in the event stream, or NULL. It stays open as long as `names`. */
const struct object_file *file_names_find(const struct file_names *names,
					  const struct function *function);
/* What is being loaded, or NULL. The caller frees it. */
char *file_names_progress(const struct file_names *names);
