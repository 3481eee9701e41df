#include "base/map.h"

#include "base/alloc.h"

#include <string.h>

static bool is_full(size_t capacity, size_t count)
{
	return count * 4 >= capacity * 3;
}

void map_reserve(struct map *map, size_t count)
{
	struct map old = *map;

	while (is_full(map->capacity, count))
		map->capacity = MAX(map->capacity * 2, 8);
	if (map->capacity == old.capacity)
		return;
	map->entries = xcalloc(map->capacity + 1, sizeof(*map->entries));
	map_foreach(entry, &old)
		*map_slot_for(map, entry->key) = *entry;
	free(old.entries);
}

struct map_entry *map_insert(struct map *map, uint64_t key)
{
	if (is_full(map->capacity, map->count))
		map_reserve(map, map->count);

	struct map_entry *entry = map_slot_for(map, key);
	if (!map_uses(map, entry)) {
		*entry = (struct map_entry){ .key = key };
		map->has_zero_key |= !key;
		map->count++;
	}
	return entry;
}

void map_remove(struct map *map, uint64_t key)
{
	const struct map_entry *entry = map_find(map, key);

	if (!entry)
		return;
	map->count--;
	if (!key) {
		map->has_zero_key = false;
		return;
	}

	/* Pull back later entries of the run, so that no search stops at the hole. */
	size_t mask = map->capacity - 1, hole = (size_t)(entry - map->entries);
	for (size_t slot = (hole + 1) & mask; map->entries[slot].key; slot = (slot + 1) & mask) {
		size_t distance = (slot - map_home_slot(map, map->entries[slot].key)) & mask;

		if (distance >= ((slot - hole) & mask)) {
			map->entries[hole] = map->entries[slot];
			hole = slot;
		}
	}
	map->entries[hole].key = 0;
}

struct map map_copy(const struct map *map)
{
	struct map copy = *map;

	if (map->entries)
		copy.entries = xmemdup(map->entries, (map->capacity + 1) * sizeof(*map->entries));
	return copy;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

void map_free_pointers(struct map *map)
{
	map_foreach(entry, map)
		free(entry->pointer);
	map_free(map);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	size_t length = strlen(text);

	for (size_t done = 0; done < length; done += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, text + done, MIN(sizeof(word), length - done));
		hash = hash_mix(hash, word);
	}
	return hash_mix(hash, length);
}
