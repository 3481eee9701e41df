/* Memory that never moves and is freed all at once. A zeroed arena is empty. */
#pragma once

#include "base/alloc.h"

struct arena {
	struct arena_block *blocks;
	size_t used, size; /* of the newest block */
};

/* Zeroed, and aligned for any integer or pointer. */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t size);
NEVER_NULL void *arena_copy(struct arena *arena, const void *memory, size_t size);
NEVER_NULL char *arena_text(struct arena *arena, const char *text);
void arena_free(struct arena *arena);
