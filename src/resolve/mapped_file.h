/* The files that processes run code from, opened while they can still be reached. */
#pragma once

#include "base/map.h"
#include "linux/procfs.h"

#include <sys/stat.h>

#define MEMFD_PREFIX "/memfd:"

/* Shared by all mappings of one inode. */
struct mapped_file {
	unsigned references;
	struct map *cache;
	uint64_t key;	  /* by the numbers in its mappings, which other files may have too */
	uint64_t version; /* its other key: of this file alone, as it was when it was opened */
	char *path;	  /* as its process sees it */
	int fd;		  /* -1 if it could not be opened, and then `problem` says why */
	int root;	  /* its process's root directory, or -1 if that is ours */
	struct stat opened_as;
	uint32_t generation;
	bool may_share_numbers; /* so each mapping of it has to be looked into */
	bool has_double;	/* a file with other contents has had its numbers and its path */
	const char *problem;
	char *build_id; /* only of another machine's file, which is sought when it is loaded */

	/* For whoever loads it. */
	struct sampled_file *sampled;
	bool is_loading;
	bool is_of_no_runtime; /* it has been loaded, and none has taken it up */
};

/* Who mapped a file, and so through whom it can be reached. */
struct mapper {
	uint32_t tid, parent;
	uint64_t time; /* CLOCK_MONOTONIC, or 0 if it is mapped right now */
};

/* Whether the mapping is of a file (or the vDSO), rather than of memory that a JIT fills. */
bool mapping_has_file(const struct code_mapping *mapping);
/* The path without the kernel's mark on a deleted file. The caller frees it. */
NEVER_NULL char *mapping_path(const struct code_mapping *mapping);
/* A key for a map, of its device and inode numbers. Other files may have the same. */
uint64_t mapping_numbers_key(const struct code_mapping *mapping);

/*
 * A new reference to the very file that was mapped, whatever its path leads to by now. `cache` must
 * outlive it. `mapper` is NULL for another machine.
 */
NEVER_NULL struct mapped_file *
mapped_file_get(struct map *cache, const struct code_mapping *mapping, const struct mapper *mapper);
void mapped_file_release(struct mapped_file *file);
/* Whether the file's contents have been written to since it was opened. */
bool mapped_file_changed(const struct mapped_file *file);
