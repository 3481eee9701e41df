/* A forked child has the code that its parent had compiled by then, and so part of its perf map. */
#pragma once

#include "symbols/perf_map.h"

#include <sys/stat.h>

/* NULL stands for none. Any thread may read one; only the model thread shares or releases it. */
struct inherited_map;

/* The map as long as `status` says, after those in `older`, which it shares. Takes over `fd`. */
NEVER_NULL struct inherited_map *inherited_map_create(int fd, const struct stat *status,
						      struct inherited_map *older);
struct inherited_map *inherited_map_share(struct inherited_map *map);
void inherited_map_release(struct inherited_map *map);
/* Whether it is of that file at that length. */
bool inherited_map_is(const struct inherited_map *map, const struct stat *status);
/* Appends its names, the oldest first. It stops soon after there are `room`. */
void inherited_map_read(const struct inherited_map *map, jit_symbol_vec *symbols, size_t room);
