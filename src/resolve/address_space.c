#include "resolve/address_space.h"

struct code_region code_region_part(struct code_region region, uint64_t from, uint64_t to)
{
	from = MAX(from, region.start);
	region.offset += from - region.start;
	region.start = from;
	region.end = MIN(to, region.end);
	return region;
}

struct address_space *address_space_share(struct address_space *space)
{
	if (space)
		space->references++;
	return space;
}

void address_space_release(struct address_space *space)
{
	if (!space || --space->references)
		return;
	vec_foreach(region, &space->regions)
		mapped_file_release(region->file);
	vec_free(&space->regions);
	free(space);
}

/* Appends the part of `region` that lies between two addresses, if any. */
static void keep_part(struct address_space *space, struct code_region region, uint64_t from,
		      uint64_t to)
{
	region = code_region_part(region, from, to);
	if (region.start >= region.end)
		return;
	if (region.file)
		region.file->references++;
	vec_push(&space->regions, region);
}

/* A JIT reports its memory again each time that it makes some executable. */
static bool changes_nothing(const struct address_space *space, struct code_region region)
{
	const struct code_region *old = address_space_find(space, region.start);

	return old && old->file == region.file && old->end >= region.end &&
	       old->is_moved == region.is_moved &&
	       (!region.file || old->offset - old->start == region.offset - region.start);
}

void address_space_map(struct address_space **space, struct code_region region)
{
	struct address_space *old = *space;

	if (changes_nothing(old, region)) {
		mapped_file_release(region.file);
		return;
	}
	*space = NEW(struct address_space);
	(*space)->references = 1;
	for (size_t i = 0; old && i < old->regions.count; i++)
		keep_part(*space, old->regions.items[i], 0, region.start);
	vec_push(&(*space)->regions, region);
	for (size_t i = 0; old && i < old->regions.count; i++)
		keep_part(*space, old->regions.items[i], region.end, UINT64_MAX);
	address_space_release(old);
}

const struct code_region *address_space_find(const struct address_space *space, uint64_t address)
{
	size_t after = space ? vec_count_up_to(&space->regions, start, address) : 0;

	return after && address < space->regions.items[after - 1].end
		       ? &space->regions.items[after - 1]
		       : NULL;
}
