/* Has a worker look into each file that may hold a runtime, once for all the processes that map it.
 */
#pragma once

#include "resolve/runtime/runtimes.h"

/* The first member of a runtime's own struct for a file. */
struct examined_file {
	char *path;
	off_t size;
	unsigned references; /* its examination has one while that lasts */
	bool is_examined;    /* also if the file has not answered */
};

struct examiner_ops {
	size_t file_size, findings_size;
	/* On the worker. */
	void (*examine)(int fd, void *findings);
	/* Takes over the findings. If the file was slow to answer, this comes after `go_on`. */
	void (*adopt)(void *owner, struct examined_file *file, const void *findings);
	/* A file has become examined, and the stacks that waited are tried next. May be NULL. */
	void (*go_on)(void *owner);
};

/* Start with `files` zero and the rest set. The owner frees the files and their paths. */
struct examiner {
	const struct examiner_ops *ops;
	void *owner;
	const struct runtime_host *host;
	struct map files; /* by their version */
};

/* A file that is new to it starts as zeros, and is not examined yet. */
struct examined_file *examiner_find(struct examiner *examiner, const struct mapped_file *file);
/* Starts on a program that is about to be run. */
void examiner_expect(struct examiner *examiner, const char *path);
