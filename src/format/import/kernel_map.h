/* A kernel's symbols in the order of System.map or kallsyms, whichever machine they are of. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct map_symbol {
	uint64_t address;
	const char *name;
	char type; /* as nm writes it */
};

/* A zeroed one is empty. */
struct kernel_map {
	struct arena arena;
	VEC(struct map_symbol) symbols;
	const char *path, *build_id; /* the latter may be NULL */
	size_t text_start;	     /* the index of _stext */
	uint64_t text_size;	     /* 0 if there is no _etext */
};

bool kernel_map_read(struct kernel_map *map, const char *path, struct error *error);
/* For another source of symbols: add them in order, set the path, and finish. */
void kernel_map_add(struct kernel_map *map, uint64_t address, char type, const char *name);
bool kernel_map_finish(struct kernel_map *map, struct error *error);
void kernel_map_free(struct kernel_map *map);
/* Whether it is _etext, however the architecture spells that. */
bool kernel_map_is_text_end(const struct map_symbol *symbol);
