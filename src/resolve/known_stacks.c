#include "resolve/known_stacks.h"

static uint64_t hash_locations(uint32_t root, const u32_vec *locations)
{
	uint64_t hash = root;

	/* No location is 0, so an odd one out differs from every pair. */
	for (size_t i = 0; i < locations->count; i += 2)
		hash = hash_mix(hash,
				pair_key(i + 1 < locations->count ? locations->items[i + 1] : 0,
					 locations->items[i]));
	return hash;
}

static uint32_t find_callers(struct known_stacks *known, struct emitter *emitter, uint32_t tid,
			     uint32_t root, const u32_vec *locations)
{
	uint64_t key = hash_locations(root, locations);
	uint32_t stack = (uint32_t)map_value(&known->by_hash, key);

	if (stack)
		return stack;

	typeof(&known->recent[0]) recent = &known->recent[tid % RECENT_STACKS];
	size_t depth = 0;
	for (stack = root; depth < MIN(recent->count, locations->count) &&
			   recent->items[depth].parent == stack &&
			   recent->items[depth].location == locations->items[depth];)
		stack = recent->items[depth++].id;
	recent->count = depth;

	/* One that was merged into [other] may get an id of its own next time. */
	bool is_merged = false;
	for (; depth < locations->count; depth++) {
		uint32_t parent = stack, location = locations->items[depth];

		stack = emit_stack(emitter, parent, location);
		is_merged |= stack_index_find(&emitter->stacks, parent, location) != stack;
		if (!is_merged)
			vec_push(recent, { stack, parent, .location = location });
	}
	if (!is_merged && stack)
		map_insert(&known->by_hash, key)->value = stack;
	return stack;
}

/* The innermost frame is at any instruction, so the whole stack is far more often new. */
uint32_t known_stacks_find(struct known_stacks *known, struct emitter *emitter, uint32_t tid,
			   uint32_t root, const u32_vec *locations)
{
	if (!locations->count)
		return root;

	const u32_vec callers = { locations->items, .count = locations->count - 1 };
	return emit_stack(emitter, find_callers(known, emitter, tid, root, &callers),
			  *vec_last(locations));
}

void known_stacks_free(struct known_stacks *known)
{
	map_free(&known->by_hash);
	for (size_t i = 0; i < RECENT_STACKS; i++)
		vec_free(&known->recent[i]);
}
