/* The pieces of files that the frames of one stack lie in. They are few, and its frames many. */
#pragma once

#include "resolve/address_space.h"
#include "resolve/file_names.h"

/* As much of a segment as one region maps. */
struct code_piece {
	uint64_t start, size;
	uint64_t bias; /* added to an address in the process, it gives the one as linked */
	struct sampled_file *file;
};

typedef VEC(struct code_piece) code_piece_vec;

/* The region's file must have been loaded. NULL if that has nothing at the address. */
const struct code_piece *recent_code_add(code_piece_vec *pieces, const struct code_region *region,
					 uint64_t address);

static inline const struct code_piece *recent_code_find(const code_piece_vec *pieces,
							uint64_t address)
{
	for (size_t i = pieces->count; i--;)
		if (address - pieces->items[i].start < pieces->items[i].size)
			return &pieces->items[i];
	return NULL;
}
