#include "bpf_host/bpf_maps.h"

#include <errno.h>
#include <sys/mman.h>

static size_t size_of_array(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

void *bpf_share_array(const struct bpf_map *map)
{
	void *memory = mmap(NULL, size_of_array(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void bpf_unshare_array(const struct bpf_map *map, void *memory)
{
	if (memory)
		munmap(memory, size_of_array(map));
}

bool bpf_copy_if_settled(void *copy, const void *shared, size_t size)
{
	uint64_t sequence = __atomic_load_n((const uint64_t *)shared, __ATOMIC_ACQUIRE);

	memcpy(copy, shared, size);
	memcpy(copy, &sequence, sizeof(sequence));
	return sequence % 2 == 0 &&
	       __atomic_fetch_add((uint64_t *)shared, 0, __ATOMIC_ACQ_REL) == sequence;
}

void bpf_map_visit(int map, size_t key_size, size_t value_size, bpf_entry_handler *handle,
		   void *context)
{
	enum {
		BATCH = 1024
	};
	char *keys = xmalloc(BATCH * key_size), *values = xmalloc(BATCH * value_size);
	uint64_t position = 0;

	for (bool has_more = true, is_first = true; has_more; is_first = false) {
		uint32_t count = BATCH;

		has_more = !bpf_map_lookup_batch(map, is_first ? NULL : &position, &position, keys,
						 values, &count, NULL);
		/* The last batch fails with ENOENT, and still holds entries. */
		if (!has_more && errno != ENOENT)
			break;
		for (size_t i = 0; i < count; i++)
			handle(context, keys + i * key_size, values + i * value_size);
	}
	free(keys);
	free(values);
}
