/* The names that a JIT compiler writes to /tmp/perf-PID.map: lines of START SIZE NAME. */
#pragma once

#include "base/text.h"

struct jit_symbol {
	uint64_t start, size;
	char *name;
};

typedef VEC(struct jit_symbol) jit_symbol_vec;

/* A zeroed one is empty. */
struct perf_map {
	jit_symbol_vec symbols; /* sorted, and never overlapping */
};

/* How far a file has been read. A zeroed one is its start. */
struct perf_map_position {
	uint64_t offset;
	uint64_t fingerprint; /* of the bytes just before it */
	bool is_behind;	      /* the last reading stopped before the end */
	uint64_t end;	      /* at which to stop; 0 for none */
};

/*
 * Reads the whole lines that the file has gained since `*position`, and moves that on; or all of
 * them, if it has been written anew. Lines that make no sense are passed over.
 * It stops soon after `room` names.
 */
jit_symbol_vec perf_map_read(int fd, struct perf_map_position *position, size_t room);
/* Takes over the new symbols. Code is reused, so each one replaces those that it overlaps. */
void perf_map_update(struct perf_map *map, jit_symbol_vec *added);
const struct jit_symbol *perf_map_find(const struct perf_map *map, uint64_t address);
void perf_map_free(struct perf_map *map);
