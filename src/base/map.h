/* A hash map from 64-bit keys to a number or a pointer. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
};

struct map {
	struct map_entry *entries; /* `capacity` hashed slots, then the one for key 0 */
	size_t count, capacity;
	bool has_zero_key;
};

/* Entries move when the map changes. A new one starts at zero. */
struct map_entry *map_insert(struct map *map, uint64_t key);
/* Makes room for so many entries in all. */
void map_reserve(struct map *map, size_t count);
void map_remove(struct map *map, uint64_t key);
struct map map_copy(const struct map *map);
void map_free(struct map *map);
/* Also frees the pointer of each entry. */
void map_free_pointers(struct map *map);

#define map_foreach(entry, map)                                                                    \
	for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))

static inline size_t map_home_slot(const struct map *map, uint64_t key)
{
	uint64_t hash = (key ^ key >> 32) * 0xd6e8feb86659fd93;

	return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 32 & (map->capacity - 1);
}

/* The slot that holds `key`, or the empty one where it belongs. */
static inline struct map_entry *map_slot_for(const struct map *map, uint64_t key)
{
	if (!key)
		return &map->entries[map->capacity];

	size_t slot = map_home_slot(map, key);
	while (map->entries[slot].key && map->entries[slot].key != key)
		slot = (slot + 1) & (map->capacity - 1);
	return &map->entries[slot];
}

static inline bool map_uses(const struct map *map, const struct map_entry *entry)
{
	return entry->key || (map->has_zero_key && entry == &map->entries[map->capacity]);
}

static inline struct map_entry *map_find(const struct map *map, uint64_t key)
{
	struct map_entry *entry = map->count ? map_slot_for(map, key) : NULL;

	return entry && map_uses(map, entry) ? entry : NULL;
}

static inline struct map_entry *map_next(const struct map *map, struct map_entry *previous)
{
	if (!map->entries)
		return NULL;
	for (struct map_entry *entry = previous ? previous + 1 : map->entries;
	     entry <= &map->entries[map->capacity]; entry++)
		if (map_uses(map, entry))
			return entry;
	return NULL;
}

/* For a key that will soon be sought, in a map that may be cold. */
static inline void map_prefetch(const struct map *map, uint64_t key)
{
	if (map->count)
		__builtin_prefetch(&map->entries[map_home_slot(map, key)]);
}

static inline uint64_t map_value(const struct map *map, uint64_t key)
{
	const struct map_entry *entry = map_find(map, key);

	return entry ? entry->value : 0;
}

static inline void *map_pointer(const struct map *map, uint64_t key)
{
	const struct map_entry *entry = map_find(map, key);

	return entry ? entry->pointer : NULL;
}

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static inline uint32_t pair_high(uint64_t key)
{
	return (uint32_t)(key >> 32);
}

static inline uint32_t pair_low(uint64_t key)
{
	return (uint32_t)key;
}

/* Folds `value` into `hash`, for keys that are wider than 64 bits. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	hash = (hash + 1) * 0x9e3779b97f4a7c15 ^ value;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 32;
}

uint64_t hash_text(uint64_t hash, const char *text);
