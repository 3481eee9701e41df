/* What the parts of the resolver are given by whoever runs it. */
#pragma once

#include "base/error.h"
#include "base/jobs.h"
#include "model/emitter.h"
#include "symbols/recorded_kernel.h"

/* Where the records in a file were taken. */
struct recorded_machine {
	struct recorded_kernel kernel;
	bool is_this_machine; /* by its name */
	uint64_t ended_by;    /* by the wall clock */
	struct map build_ids; /* strings, by the hash of a path */
};

/* A way to ask the running kernel for one name at a time; see bpf_host/kernel_lookup.h. */
struct kernel_lookup_ops {
	struct kernel_lookup *(*open)(void);
	void (*learn)(const struct kernel_lookup *, uint64_t address, struct kernel_symbols *known);
	void (*close)(struct kernel_lookup *);
};

/* A way to have BPF read a runtime's frames; see session/frame_readers.h. */
struct frame_reader_ops {
	void *owner;
	/* In the processes whose procfs_layout() is `key`. `program` tells the reader how. */
	bool (*watch)(void *owner, uint64_t key, const void *program, struct error *error);
	void (*forget)(void *owner, uint64_t key);
	/* Hands over the code that has been announced since the last call. */
	void (*collect)(void *owner, void (*take)(void *context, const void *bytes, size_t size),
			void *context);
};

struct jit_program;

/* A way to tell the walks in BPF how a process's own code uses its stack. */
struct jit_walker_ops {
	void *owner;
	/* NULL takes the description back. */
	bool (*describe)(void *owner, uint64_t key, const struct jit_program *program,
			 struct error *error);
};

struct resolve_context {
	struct jobs *jobs;
	struct emitter *emitter;
	const struct symbol_paths *paths; /* any thread may read it */
	/* One of those paths is of no use. */
	void (*refuse)(void *owner, const struct error *error);
	void *owner;
	struct kernel_lookup_ops kernel_lookup; /* may be zero */
	bool reads_runtimes;
	bool closes_dwarf;		/* after each use, since that is rare and it is large */
	struct jit_walker_ops walker;	/* zero until there are such walks */
	struct frame_reader_ops reader; /* may be zero */
	/* If set, the records are not of this machine, whose /proc and kernel are left alone. */
	const struct recorded_machine *recorded;
};

#define READING_SYMBOLS "reading symbols"
