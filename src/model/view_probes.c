/* Each probe, its stacks by number of calls, and the frames of each stack. */
#include "model/views.h"

/* Stacks that differ only in the call site within a function are one row. */
static uint32_t stack_row(struct tree *tree, uint32_t probe_row, const function_vec *frames)
{
	uint64_t id = 0;

	vec_foreach(frame, frames)
		id = hash_mix(id, (*frame)->id);

	/* The innermost frame is the probed function, unless the stack was not stored at all. */
	size_t first_caller = frames->count > 1;
	uint32_t row = tree_function_row(tree, probe_row, id, frames->items[first_caller]);
	for (size_t i = first_caller; i < frames->count; i++)
		tree_function_row(tree, row, i, frames->items[i]);
	return row;
}

static uint32_t probe_row(struct tree *tree, const struct profile *profile, uint32_t id)
{
	return tree_function_row(
		tree, 0, id,
		profile->catalog.functions.items[profile->probes.items[id].probe.function]);
}

static int busiest_stack_first(const struct tree_node *a, const struct tree_node *b)
{
	return a->depth == 2 ? tree_by_calls(a, b) : 0;
}

void view_build_probes(struct snapshot *snapshot, const struct view_input *input)
{
	const struct profile *profile = input->profile;
	struct tree *tree = view_wanted(snapshot, VIEW_PROBES);
	function_vec frames = { 0 };

	if (!tree)
		return;
	vec_foreach(each, &profile->probes) {
		if (each->probe.state == STATE_OFF)
			continue;

		uint32_t row = probe_row(tree, profile, each->probe.id);
		tree_at(tree, row)->probe =
			arena_copy(&snapshot->arena, &each->probe, sizeof(each->probe));
		tree_at(tree, row)->flags = each->probe.flags;
	}
	map_foreach(entry, &input->counts->total.counters[COUNTER_PROBE_HITS]) {
		const struct profile_probe *hit = &profile->probes.items[pair_high(entry->key)];

		if (hit->probe.state == STATE_OFF)
			continue;
		catalog_expand(&profile->catalog, pair_low(entry->key), true, &frames);

		float rate = (float)window_rate(&input->window, COUNTER_PROBE_HITS, entry->key,
						hit->since);
		uint32_t row = stack_row(tree, probe_row(tree, profile, hit->probe.id), &frames);
		for (; row; row = tree_at(tree, row)->parent) {
			tree_at(tree, row)->calls += entry->value;
			tree_at(tree, row)->rate += rate;
			tree_at(tree, row)->flags = hit->probe.flags;
		}
	}
	tree_sort(tree, busiest_stack_first);
	vec_free(&frames);
}
