/*
 * Loads the files that samples fall in, and names addresses in them. The unwind table comes first,
 * since stacks wait for it; names follow, and get better as debug files arrive.
 */
#pragma once

#include "resolve/inlines.h"
#include "resolve/mapped_file.h"
#include "symbols/elf/binary.h"
#include "symbols/elf/debuginfod.h"

/* One build of one file, whichever processes map it and by whatever path. */
struct code_image {
	char *path;
	struct binary *binary; /* NULL if it cannot be read, and then `problem` says why */
	const char *problem;
	bool is_foreign; /* found under another root than ours */

	uint32_t id; /* 0 until the model thread has taken it over from the loader */
	struct symbol_table symbols;
	bool has_symbols, has_all_symbols, is_downloading;
	struct dwarf_source *dwarf;
	struct map locations; /* by address */
	code_site_vec sites;
};

extern const struct job_queue loader_queue;

struct file_names {
	const struct resolve_context *context;
	void (*on_loaded)(void *owner);
	void *owner;
	VEC(struct code_image *) images;
	pthread_mutex_t lock; /* for `by_identity`, which loaders fill */
	struct map by_identity;
	VEC(struct code_image *) downloads; /* the first is in progress */
	struct download_progress progress;
	bool download_failed, lacks_descriptors;
};

void file_names_free(struct file_names *names);
/* NULL while the file is being loaded; `on_loaded` is called when any has been. */
struct code_image *file_names_image(struct file_names *names, struct mapped_file *file);
uint32_t file_names_location(struct file_names *names, struct code_image *image, uint64_t address);
/* The image with this id in the event stream, or NULL. */
struct code_image *file_names_find(const struct file_names *names, uint32_t id);
/* What is being loaded, or NULL. The caller frees it. */
char *file_names_progress(const struct file_names *names);
