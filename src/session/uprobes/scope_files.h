/* The files whose code a scope runs or will run, each opened when it is first looked at. */
#pragma once

#include "session/code_files.h"
#include "symbols/object_symbols.h"

/* Where to find the files. */
struct file_search {
	u32_vec pids;
	char *program; /* instead of `pids`, for a command that has not started */
	bool is_whole_system;
	const char *symfs;
};

struct scope_file {
	struct code_file file;
	uint64_t identity; /* its file_version_key(), when it was first listed */
	off_t size;
	struct object_file *examined;
	bool has_been_opened;
};

typedef VEC(struct scope_file *) scope_file_vec;

/* Start with `search` set, which it takes over, and the rest zero. */
struct scope_files {
	struct file_search search;
	struct map files;	   /* struct scope_file by identity */
	scope_file_vec all, named; /* as listed last, without an image and with one */
	struct error unread;	   /* the first file that could not be looked into, or empty */
};

/* Takes over another search, since the scope may have changed. The files stay. */
void scope_files_search(struct scope_files *scope_files, struct file_search search);
/*
 * The scope's files that `image` names, by a path or a short name such as libc, or all of them if
 * it is NULL; programs come first. Of the whole system, all are those of a few processes that use
 * what is listed already. The list lasts until the next call.
 */
const scope_file_vec *scope_files_list(struct scope_files *scope_files, const char *image);
/* Takes over the file's contents, unless it has that file already. */
struct scope_file *scope_files_add(struct scope_files *scope_files, struct code_file *file);
/* NULL if it is no ELF file. */
struct object_file *scope_files_open(struct scope_files *scope_files, struct scope_file *listed);
void scope_files_free(struct scope_files *scope_files);
