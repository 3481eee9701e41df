#include "resolve/recent_code.h"

const struct code_piece *recent_code_add(code_piece_vec *pieces, const struct code_region *region,
					 uint64_t address)
{
	struct sampled_file *file = region->file->sampled;
	uint64_t offset = address - region->start + region->offset;
	const struct segment *segment =
		file->object ? object_file_segment_at(file->object, offset) : NULL;

	if (!segment)
		return NULL;

	uint64_t before = MIN(address - region->start, offset - segment->offset);
	uint64_t after = MIN(region->end - address, segment->size - (offset - segment->offset));
	vec_push(pieces, { address - before, before + after,
			   offset - segment->offset + segment->address - address, file });
	return vec_last(pieces);
}
