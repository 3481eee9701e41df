#include "model/wide_stacks.h"

#include "model/stack_index.h"

uint64_t widths_find_cut(const u64_vec *widths, uint64_t least, size_t most)
{
	for (least = MAX(least, 1); least <= UINT64_MAX / 2; least *= 2) {
		size_t count = 0;

		vec_foreach(width, widths)
			count += *width >= least;
		if (count <= most)
			break;
	}
	return least;
}

struct wide_stacks wide_stacks_find(const struct view_input *input, size_t most_frames)
{
	const struct catalog *catalog = &input->profile->catalog;
	struct stack_index index = { 0 };
	struct wide_stacks wide = { 0 };

	if (!most_frames || catalog->stacks.count <= most_frames)
		return wide;
	vec_extend(&wide.frames, catalog->stacks.count);
	for (uint32_t stack = 1; stack < catalog->stacks.count; stack++) {
		uint32_t parent = wide.frames.items[catalog->stacks.items[stack].parent],
			 function = catalog_leaf(catalog, stack);

		wide.frames.items[stack] = stack_index_find(&index, parent, function)
						   ?: stack_index_add(&index, parent, function);
	}
	vec_extend(&wide.widths, index.keys.count + 1);
	vec_foreach(group, view_samples(input))
		wide.widths.items[wide.frames.items[group->stack]] += group->count;
	/* A parent always comes before its children. */
	for (size_t frame = index.keys.count; frame; frame--)
		wide.widths.items[pair_high(index.keys.items[frame - 1])] +=
			wide.widths.items[frame];
	stack_index_free(&index);
	wide.narrowest = widths_find_cut(&wide.widths, 1, most_frames);
	return wide;
}

void wide_stacks_free(struct wide_stacks *wide)
{
	vec_free(&wide->frames);
	vec_free(&wide->widths);
}
