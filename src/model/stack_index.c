#include "model/stack_index.h"

uint32_t stack_index_find(const struct stack_index *index, uint32_t parent, uint32_t location)
{
	uint64_t key = pair_key(parent, location);

	/* The newest has no children yet. */
	if (parent >= index->keys.count)
		return 0;
	return index->keys.items[parent] == key ? parent + 1
						: (uint32_t)map_value(&index->branches, key);
}

uint32_t stack_index_add(struct stack_index *index, uint32_t parent, uint32_t location)
{
	uint64_t key = pair_key(parent, location);

	vec_push(&index->keys, key);
	if (parent + 1 != index->keys.count)
		map_insert(&index->branches, key)->value = index->keys.count;
	return (uint32_t)index->keys.count;
}

void stack_index_free(struct stack_index *index)
{
	vec_free(&index->keys);
	map_free(&index->branches);
}
