/*
 * Code that a process has copied from its file to other memory at the same address, as programs do
 * to get huge pages. It keeps the file's names and unwind table, but no uprobe reaches it.
 */
#pragma once

#include "resolve/address_space.h"

/* Whether the mapping is of a kind that code is moved to. */
bool moved_code_may_be_in(const struct code_mapping *mapping);
/* All that the process has now. `cache` is that of mapped_file_get(). */
code_region_vec moved_code_find(struct map *cache, uint32_t pid, uint32_t parent);
/* Whether the process is seen to have other code in the region than the region's file has. */
bool moved_code_differs(const struct code_region *region, uint32_t tid);
/* Releases their files. */
void moved_code_free(code_region_vec *regions);
