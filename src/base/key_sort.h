/* A stable sort by 64-bit keys, whose time grows with the bytes in which they differ. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct keyed {
	uint64_t key;
	uint32_t index;
};

/* `spare` has room for as many items. */
void key_sort(struct keyed *items, struct keyed *spare, size_t count);
