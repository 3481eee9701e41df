#include "base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	*capacity = MAX(MAX(needed, *capacity * 2), 4);
	return xrealloc(items, *capacity, item_size);
}

size_t u32_vec_find(const u32_vec *vec, uint32_t value)
{
	size_t index = 0;

	while (index < vec->count && vec->items[index] != value)
		index++;
	return index;
}
