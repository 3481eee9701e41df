/* A stable sort by 64-bit keys, whose time grows with the bytes in which they differ. */
#pragma once

#include "base/vec.h"

struct keyed {
	uint64_t key;
	uint32_t index;
};

/* `spare` has room for as many items. */
void key_sort(struct keyed *items, struct keyed *spare, size_t count);

typedef uint64_t sort_key(const void *item, const void *context);

/* The caller frees it. Inline, so that neither a key nor the move of an item takes a call. */
static inline void *key_sorted_copy(const void *items, size_t count, size_t size, sort_key *key_of,
				    const void *context)
{
	struct keyed *order = xmalloc((2 * count + 1) * sizeof(*order));
	char *copy = xmalloc(count * size + 1);

	for (size_t i = 0; i < count; i++)
		order[i] = (struct keyed){ key_of((const char *)items + i * size, context),
					   (uint32_t)i };
	key_sort(order, order + count, count);
	for (size_t i = 0; i < count; i++)
		memcpy(copy + i * size, (const char *)items + order[i].index * size, size);
	free(order);
	return copy;
}

#define vec_sort_by_key(vec, key_of, context)                                                      \
	do {                                                                                       \
		void *sorted_ = key_sorted_copy((vec)->items, (vec)->count, vec_item_size(vec),    \
						key_of, context);                                  \
		if ((vec)->count)                                                                  \
			memcpy((void *)(vec)->items, sorted_, (vec)->count *vec_item_size(vec));   \
		free(sorted_);                                                                     \
	} while (0)
