/* The files of a scope, each opened for examining when it is first looked at. */
#pragma once

#include "source/code_files.h"
#include "symbols/examined_file.h"

/* Where to find the files. */
struct probe_search {
	u32_vec pids;
	char *program; /* instead of `pids`, for a command that has not started */
	bool is_whole_system;
	const char *symfs;
};

struct shelved_file {
	struct code_file file;
	struct examined_file *examined;
	bool has_been_opened;
};

typedef VEC(struct shelved_file *) shelved_file_vec;

/* Start with `search` set, which it takes over, and the rest zero. */
struct file_shelf {
	struct probe_search search;
	struct map files;     /* struct shelved_file by inode */
	shelved_file_vec all; /* as listed last, without an image */
};

/* Takes over another search, since the scope may have changed. The files stay. */
void file_shelf_search(struct file_shelf *shelf, struct probe_search search);
/*
 * The scope's files that `image` names, or all of them if it is NULL; programs come first. Of the
 * whole system, all are those of a few processes that use what is on the shelf already. The caller
 * frees the vector only.
 */
shelved_file_vec file_shelf_list(struct file_shelf *shelf, const char *image);
/* Takes over the file's contents, unless it has that file already. */
struct shelved_file *file_shelf_add(struct file_shelf *shelf, struct code_file *file);
/* NULL if it is no ELF file. */
struct examined_file *file_shelf_open(const struct file_shelf *shelf, struct shelved_file *shelved);
void file_shelf_free(struct file_shelf *shelf);
