/* Growable arrays. A zeroed one is empty. The macros evaluate `vec` more than once. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

typedef VEC(uint8_t) byte_vec;
typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))
#define vec_reserve(vec, needed)                                                                   \
	((vec)->items =                                                                            \
		 (vec)->items && (needed) <= (vec)->capacity                                       \
			 ? (vec)->items                                                            \
			 : xgrow((vec)->items, &(vec)->capacity, needed, vec_item_size(vec)))

#define vec_push(vec, ...)                                                                         \
	do {                                                                                       \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                   \
		vec_reserve(vec, (vec)->count + 1);                                                \
		(vec)->items[(vec)->count++] = pushed_;                                            \
	} while (0)

#define vec_append(vec, source, added)                                                             \
	do {                                                                                       \
		size_t added_ = (added);                                                           \
		vec_reserve(vec, (vec)->count + added_);                                           \
		if (added_)                                                                        \
			memcpy((vec)->items + (vec)->count, source, added_ * vec_item_size(vec));  \
		(vec)->count += added_;                                                            \
	} while (0)

/* Grows to at least `least` items; the new ones are zero. */
#define vec_extend(vec, least)                                                                     \
	do {                                                                                       \
		size_t least_ = (least);                                                           \
		vec_reserve(vec, least_);                                                          \
		if (least_ > (vec)->count) {                                                       \
			memset((vec)->items + (vec)->count, 0,                                     \
			       (least_ - (vec)->count) * vec_item_size(vec));                      \
			(vec)->count = least_;                                                     \
		}                                                                                  \
	} while (0)

/* Removes `removed` items from `index` on, keeping the order of the rest. */
#define vec_erase(vec, index, removed)                                                             \
	do {                                                                                       \
		size_t index_ = (index), removed_ = (removed);                                     \
		(vec)->count -= removed_;                                                          \
		if (removed_)                                                                      \
			memmove((vec)->items + index_, (vec)->items + index_ + removed_,           \
				((vec)->count - index_) * vec_item_size(vec));                     \
	} while (0)

/* Removes the items that equal `value`. */
#define vec_remove(vec, value)                                                                     \
	do {                                                                                       \
		for (size_t at_ = (vec)->count; at_--;)                                            \
			if ((vec)->items[at_] == (value))                                          \
				vec_erase(vec, at_, 1);                                            \
	} while (0)

#define vec_insert(vec, index, ...)                                                                \
	do {                                                                                       \
		size_t index_ = (index);                                                           \
		vec_reserve(vec, (vec)->count + 1);                                                \
		memmove((vec)->items + index_ + 1, (vec)->items + index_,                          \
			((vec)->count++ - index_) * vec_item_size(vec));                           \
		(vec)->items[index_] = __VA_ARGS__;                                                \
	} while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
#define vec_sort(vec, compare)                                                                     \
	((vec)->count ? qsort((vec)->items, (vec)->count, vec_item_size(vec), compare) : (void)0)
#define vec_foreach(item, vec)                                                                     \
	for (__typeof__(*(vec)->items) *item = (vec)->items;                                       \
	     item && item < (vec)->items + (vec)->count; item++)

/* In a vector sorted by `field`: how many items have a `field` of at most `limit`. */
#define vec_count_up_to(vec, field, limit)                                                         \
	({                                                                                         \
		size_t low_ = 0, high_ = (vec)->count;                                             \
		while (low_ < high_) {                                                             \
			size_t middle_ = (low_ + high_) / 2;                                       \
			if ((vec)->items[middle_].field <= (limit))                                \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The index of `value`, or the count if it is absent. */
static inline size_t u32_vec_find(const u32_vec *vec, uint32_t value)
{
	size_t index = 0;

	while (index < vec->count && vec->items[index] != value)
		index++;
	return index;
}

static inline bool u32_vec_has(const u32_vec *vec, uint32_t value)
{
	return u32_vec_find(vec, value) < vec->count;
}
