/* What the parts of the resolver are given by whoever runs it. */
#pragma once

#include "base/error.h"
#include "base/jobs.h"
#include "model/emitter.h"
#include "symbols/symbol_paths.h"

/* Where the records in a file were taken. Both may be NULL. */
struct recorded_machine {
	const char *kernel_build_id;
	const char *kallsyms; /* the path of a copy */
};

/* A way to ask the running kernel for one name at a time; see bpf_host/kernel_lookup.h. */
struct kernel_lookup_ops {
	struct kernel_lookup *(*open)(void);
	void (*learn)(const struct kernel_lookup *, uint64_t address, struct kernel_symbols *known);
	void (*close)(struct kernel_lookup *);
};

struct resolve_context {
	struct jobs *jobs;
	struct emitter *emitter;
	const struct symbol_paths *paths; /* any thread may read it */
	/* One of those paths is of no use. */
	void (*refuse)(void *owner, const struct error *error);
	void *owner;
	struct kernel_lookup_ops kernel_lookup; /* may be zero */
	/* If set, the records are not of this machine, whose /proc and kernel are left alone. */
	const struct recorded_machine *recorded;
};

#define READING_SYMBOLS "reading symbols"
