/* The program or library in one process that holds a runtime, and the symbols that it exports. */
#pragma once

#include "resolve/runtime/runtimes.h"

struct runtime_file {
	struct code_region region;
	/* These are set by runtime_file_load(). */
	struct sampled_file *sampled;
	uint64_t bias; /* from an address as linked to one in the process */
};

/* Whether the region is code of that runtime: by a name that `is_likely`, or once it is loaded. */
bool runtime_file_may_be(const struct code_region *region, enum runtime_kind kind,
			 bool (*is_likely)(const char *path));
struct runtime_file runtime_file_hold(const struct code_region *region);
/* Returns false if stacks must wait for it. They are tried again by themselves. */
bool runtime_file_load(struct runtime_file *file, const struct runtime_host *host);
/* After loading: which runtime it has turned out to hold. */
enum runtime_kind runtime_file_kind(const struct runtime_file *file);
/* After loading: the address in the process, or 0. */
uint64_t runtime_file_symbol(const struct runtime_file *file, const char *name);
void runtime_file_release(struct runtime_file *file);
