/* A program or library that is held open, and who runs it. */
#pragma once

#include "resolve/mapped_file.h"

struct code_file {
	char *path;	 /* as its process sees it */
	int fd, root;	 /* as in struct mapped_file */
	bool is_program; /* as opposed to a library */
};

/* With descriptors of its own. */
struct code_file code_file_of(const struct mapped_file *file);
void code_file_close(struct code_file *file);
/* Up to `most` processes that run code from the file, other than `ignored`. */
u32_vec code_files_users(int fd, const u32_vec *ignored, size_t most);
/* Where exec would find a command. NULL with errno if it would not. */
char *code_files_search_path(const char *command);
