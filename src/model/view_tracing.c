/* The views of ftrace data: the timed tree, its slowest calls, and the flat tracer's two lists. */
#include "model/snapshot.h"
#include "model/views.h"

static struct timing *copy_timing(struct arena *arena, const struct timing *timing, uint32_t path)
{
	struct timing *copy = arena_copy(arena, timing, sizeof(*timing));

	copy->path = path;
	copy->buckets.items = arena_copy(arena, timing->buckets.items,
					 timing->buckets.count * vec_item_size(&timing->buckets));
	return copy;
}

static int by_max(const struct tree_node *a, const struct tree_node *b)
{
	return COMPARE(b->timing->max, a->timing->max);
}

/* A call that a rest has cut short is not timed, but it lasted at least as long as its callee. */
static void bound_callers(struct timing **timings, const struct view_input *input)
{
	for (size_t id = input->counts->timings.count; id--;) {
		struct timing *caller =
			timings[id] ? timings[input->profile->catalog.paths.items[id].parent]
				    : NULL;

		if (caller && caller->flags & (COUNT_ESTIMATED | COUNT_PARTIAL))
			caller->max = MAX(caller->max, timings[id]->max);
	}
}

/* Where a source does not say, paths are in the order in which they were first seen. */
static int by_call_order(const struct tree_node *a, const struct tree_node *b)
{
	return a->depth == 1 ? 0 : COMPARE(a->timing->order, b->timing->order);
}

static void build_graph(struct tree *tree, struct arena *arena, const struct view_input *input)
{
	static tree_order *const orders[GRAPH_SORT_COUNT] = { by_call_order, tree_by_total, by_max,
							      tree_by_calls };
	const struct counts *counts = input->counts;
	uint32_t *rows = xcalloc(counts->timings.count, sizeof(*rows));
	struct timing **copies = xcalloc(counts->timings.count, sizeof(struct timing *));

	for (uint32_t id = 1; id < counts->timings.count; id++) {
		const struct catalog_path *path = &input->profile->catalog.paths.items[id];
		const struct timing *timing = &counts->timings.items[id];

		if (!(timing->calls || timing->entries) || (path->parent && !rows[path->parent]))
			continue;
		rows[id] = tree_function_child(tree, rows[path->parent], path->function);

		struct tree_node *node = tree_at(tree, rows[id]);
		node->calls = MAX(timing->calls, timing->entries);
		node->total = timing->total;
		node->self = timing->self;
		/* Below a function that was unhooked for a while, callees went to another row. */
		node->flags = timing->flags |
			      status_count_flags(&input->profile->statuses[SOURCE_TRACING]) |
			      (tree_at(tree, node->parent)->flags & COUNT_PARTIAL);
		node->rate = (float)window_rate(&input->window, COUNTER_PATH_CALLS, id,
						counts->tracing_since);
		node->timing = copies[id] = copy_timing(arena, timing, id);
		copies[id]->flags |= node->flags;
		copies[id]->recent_calls = view_recent_sum(input, COUNTER_PATH_FINISHED, id);
		copies[id]->recent_total = view_recent_sum(input, COUNTER_PATH_TIME, id);
	}
	bound_callers(copies, input);
	tree_sort(tree, orders[input->query->graph_sort]);
	free(copies);
	free(rows);
}

static void add_slow_call(struct tree *tree, struct arena *arena, const struct catalog *catalog,
			  const struct slow_call *slow)
{
	struct kept_call *summary = arena_copy(arena, &slow->call, sizeof(slow->call));
	uint32_t row = 0;

	summary->steps = (struct numbers){ 0 };
	for (size_t i = 0; i < slow->call.steps.count; i += STEP_FIELDS) {
		const uint64_t *step = slow->call.steps.items + i;

		while (row && tree_at(tree, row)->depth > step[STEP_DEPTH])
			row = tree_at(tree, row)->parent;
		row = tree_function_row(tree, row, i ? i : hash_mix(slow->time, summary->tid),
					catalog->functions.items[step[STEP_FUNCTION]]);

		struct tree_node *node = tree_at(tree, row);
		node->time = slow->time + step[STEP_START];
		node->total = step[STEP_DURATION];
		node->self = step[STEP_SELF];
		node->flags = summary->flags;
		node->call = summary;
	}
}

static int slowest_roots_first(const struct tree_node *a, const struct tree_node *b)
{
	return a->depth == 1 ? tree_by_total(a, b) : 0;
}

static void add_calls(struct tree *tree, uint32_t row, uint64_t calls, double rate, uint32_t flags)
{
	tree_at(tree, row)->calls += calls;
	tree_at(tree, row)->rate += (float)rate;
	tree_at(tree, row)->flags = flags;
}

static int by_calls_then_name(const struct tree_node *a, const struct tree_node *b)
{
	return a->calls != b->calls ? tree_by_calls(a, b) : tree_by_label(a, b);
}

static void build_functions(struct tree *tree, const struct view_input *input)
{
	const function_vec *functions = &input->profile->catalog.functions;
	const struct counts *counts = input->counts;
	uint32_t flags = counts->function_call_flags |
			 status_count_flags(&input->profile->statuses[SOURCE_TRACING]);

	map_foreach(entry, &counts->total.counters[COUNTER_FUNCTION_CALLS]) {
		double rate = window_rate(&input->window, COUNTER_FUNCTION_CALLS, entry->key,
					  counts->tracing_since);
		uint32_t row =
			tree_function_child(tree, 0, functions->items[pair_high(entry->key)]);

		add_calls(tree, row, entry->value, rate, flags);
		row = tree_function_child(tree, row, functions->items[pair_low(entry->key)]);
		add_calls(tree, row, entry->value, rate, flags);
	}
	tree_sort(tree, by_calls_then_name);
}

static void build_events(struct tree *tree, struct arena *arena, const struct view_input *input)
{
	const function_vec *functions = &input->profile->catalog.functions;

	vec_foreach(recent, &input->counts->recent_hits) {
		struct traced_hit hit = { recent->hit, functions->items[recent->hit.caller] };
		uint32_t row = tree_function_row(tree, 0, recent->serial,
						 functions->items[hit.event.function]);

		tree_at(tree, row)->hit = arena_copy(arena, &hit, sizeof(hit));
	}
	tree_sort(tree, NULL);
}

void view_build_tracing(struct snapshot *snapshot, const struct view_input *input)
{
	struct tree *tree;

	if ((tree = view_wanted(snapshot, VIEW_GRAPH)))
		build_graph(tree, &snapshot->arena, input);
	if ((tree = view_wanted(snapshot, VIEW_SLOWEST))) {
		vec_foreach(slow, &input->counts->slow_calls)
			add_slow_call(tree, &snapshot->arena, &input->profile->catalog, slow);
		tree_sort(tree, slowest_roots_first);
	}
	if ((tree = view_wanted(snapshot, VIEW_FUNCTIONS)))
		build_functions(tree, input);
	if ((tree = view_wanted(snapshot, VIEW_EVENTS)))
		build_events(tree, &snapshot->arena, input);

	uint32_t flags = input->counts->function_call_flags;
	vec_foreach(timing, &input->counts->timings) {
		flags |= timing->flags;
		snapshot->has_user_graph |= timing->flags & COUNT_IN_USER_CODE;
		snapshot->has_dominated_rows |= timing_has_rough_figures(timing);
	}
	flags |= status_count_flags(&input->profile->statuses[SOURCE_TRACING]);
	snapshot->estimated[SOURCE_TRACING] = flags & COUNT_ESTIMATED;
}
