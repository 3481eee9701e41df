#include "base/arena.h"

#include <stdint.h>
#include <string.h>

enum {
	BLOCK_SIZE = 32 * 1024
};

struct arena_block {
	struct arena_block *next;
	uint8_t bytes[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	size = roundup(size, sizeof(uint64_t));
	if (!arena->blocks || size > arena->size - arena->used) {
		arena->size = MAX(size, BLOCK_SIZE);
		arena->used = 0;

		struct arena_block *block = xcalloc(1, sizeof(*block) + arena->size);
		block->next = arena->blocks;
		arena->blocks = block;
	}
	arena->used += size;
	return arena->blocks->bytes + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *memory, size_t size)
{
	void *copy = arena_alloc(arena, size);

	return size ? memcpy(copy, memory, size) : copy;
}

char *arena_text(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text) + 1);
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *next = arena->blocks->next;

		free(arena->blocks);
		arena->blocks = next;
	}
}
