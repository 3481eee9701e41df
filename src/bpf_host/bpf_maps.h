/* Reading and writing BPF maps of any kind. */
#pragma once

#include "base/vec.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

/* The memory of an array, or NULL. */
void *bpf_share_array(const struct bpf_map *map);
void bpf_unshare_array(const struct bpf_map *map, void *memory);
/* Copies a shared record that starts with a sequence number. Fails while it is being written. */
bool bpf_copy_if_settled(void *copy, const void *shared, size_t size);

typedef void bpf_entry_handler(void *context, const void *key, const void *value);
/* Goes through a hash map, many entries to a system call. */
void bpf_map_visit(int map, size_t key_size, size_t value_size, bpf_entry_handler *handle,
		   void *context);

/* The only way to write to a map, so that no failure goes unnoticed. Sets errno. */
__attribute__((warn_unused_result)) static inline bool
bpf_map_set(int map, const void *key, const void *value, uint64_t flags)
{
	return !bpf_map_update_elem(map, key, value, flags);
}
#pragma GCC poison bpf_map_update_elem bpf_map_update_batch bpf_map__update_elem
