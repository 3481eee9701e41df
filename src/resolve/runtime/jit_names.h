/* Names code that a process compiled for itself, from its perf map. */
#pragma once

#include "resolve/inlines.h"
#include "resolve/process_table.h"
#include "symbols/perf_map.h"

struct jit_names {
	const struct resolve_context *context;
	VEC(struct jit_code *) all;
};

/* Notes how to reach the process's map, while it still lives. Sets `process->jit`. */
void jit_names_attach(struct jit_names *names, struct process *process, uint32_t tid);
/* Both take NULL. The last release of one leads to a last read of its map. */
struct jit_code *jit_code_share(struct jit_code *code);
void jit_code_release(struct jit_code *code);

uint32_t jit_code_location(struct jit_names *names, struct jit_code *code, uint64_t address);
/* Reads what the maps that are in use have gained, in the background. */
void jit_names_update(struct jit_names *names);
void jit_names_free(struct jit_names *names);
