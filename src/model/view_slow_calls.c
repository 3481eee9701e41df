/* The slow calls: as a list, one of them opened, and all of each probe together. */
#include "base/text.h"
#include "model/probe_spec.h"
#include "model/slow_causes.h"
#include "model/snapshot.h"
#include "model/views.h"

struct builder {
	struct snapshot *snapshot;
	const struct view_input *input;
	struct part_builder parts;
	struct slow_figures sum;
};

static const struct probe *probe_of(const struct builder *builder, uint32_t id)
{
	return &builder->input->profile->probes.items[id].probe;
}

static void add_parts(struct builder *builder, const struct explained_call *explained,
		      bool by_thread)
{
	for (size_t i = 0; i < explained->parts.count; i += PART_FIELDS) {
		const uint64_t *fields = explained->parts.items + i;
		struct part_figures part = {
			(enum thread_state)fields[PART_STATE],
			part_builder_stack(&builder->parts, (uint32_t)fields[PART_STACK], false),
			.time = fields[PART_TIME], fields[PART_COUNT]
		};

		if (fields[PART_WAKER_TASK]) {
			part.waker = builder->parts.catalog->tasks.items[fields[PART_WAKER_TASK]];
			part.waker_stack = part_builder_stack(
				&builder->parts, (uint32_t)fields[PART_WAKER_STACK], true);
			part.is_waker_elsewhere =
				by_thread && part.waker->pid != explained->call.pid;
		}
		part_builder_add(&builder->parts, part, by_thread);
	}
}

static uint32_t add_whole(struct builder *builder, struct tree *tree, uint64_t id,
			  struct slow_figures figures)
{
	struct slow_row row = { SLOW_ROW_WHOLE, .figures = arena_copy(&builder->snapshot->arena,
								      &figures, sizeof(figures)) };
	const struct function *function =
		builder->parts.catalog->functions.items[figures.probe.function];
	uint32_t index = part_builder_row(&builder->parts, tree, 0, id, row, figures.duration);

	tree_function_row(tree, 0, id, function);
	tree_at(tree, index)->calls = figures.calls;
	tree_at(tree, index)->time = figures.call ? figures.call->time : 0;
	return index;
}

static void add_causes(struct builder *builder, struct tree *tree, uint32_t whole)
{
	struct slow_row row = *tree_at(tree, whole)->slow;

	for (row.cause = row.figures->causes;
	     row.cause < row.figures->causes + row.figures->cause_count; row.cause++) {
		row.kind = SLOW_ROW_CAUSE;
		row.part = NULL;

		uint32_t cause = part_builder_row(&builder->parts, tree, whole,
						  cause_key(row.cause), row, row.cause->time);
		tree_at(tree, cause)->label = row.cause->place ? row.cause->place->name : "";
		for (row.part = row.cause->parts;
		     row.part < row.cause->parts + row.cause->part_count; row.part++) {
			row.kind = SLOW_ROW_PART;
			part_builder_stack_row(&builder->parts, tree, cause, row);
			row.kind = SLOW_ROW_WAKER;
			if (row.part->waker)
				part_builder_stack_row(&builder->parts, tree, cause, row);
		}
	}
}

static uint32_t add_call(struct builder *builder, struct tree *tree,
			 const struct timed_explanation *listed)
{
	const struct explained_call *explained = &listed->explained;
	struct arena *arena = &builder->snapshot->arena;
	char *key = text_sanitize(explained->key);
	struct slow_figures figures = {
		*probe_of(builder, explained->call.probe),
		view_describe_call(arena, builder->input->profile,
				   listed->time - MIN(explained->age, listed->time),
				   &explained->call),
		explained->call.flags & CALL_HAS_KEY ? arena_text(arena, key) : NULL,
		explained->call.duration, .calls = 1
	};

	add_parts(builder, explained, true);
	slow_causes_find(&figures, &builder->parts);
	free(key);

	uint32_t row = add_whole(builder, tree, explained_call_key(explained), figures);
	tree_at(tree, row)->label = figures.key ?: tree_at(tree, row)->label;
	return row;
}

static bool is_running(const struct tree_node *node)
{
	return !call_is_over(node->slow->figures->call->flags);
}

static int running_then_slowest(const struct tree_node *a, const struct tree_node *b)
{
	return is_running(a) != is_running(b) ? COMPARE(is_running(b), is_running(a))
	       : a->total != b->total	      ? COMPARE(b->total, a->total)
					      : COMPARE(a->key, b->key);
}

static void build_calls(struct builder *builder)
{
	struct tree *list = view_wanted(builder->snapshot, VIEW_SLOW_CALLS),
		    *opened = view_wanted(builder->snapshot, VIEW_SLOW_CALL);

	map_foreach(entry, &builder->input->counts->explained.listed) {
		const struct timed_explanation *listed = entry->pointer;

		if (probe_of(builder, listed->explained.call.probe)->state == STATE_OFF)
			continue;
		if (list)
			add_call(builder, list, listed);
		if (opened && hash_mix(0, entry->key) == builder->input->query->slow_call)
			add_causes(builder, opened, add_call(builder, opened, listed));
	}
	if (list)
		tree_sort(list, running_then_slowest);
	if (opened)
		tree_sort(opened, NULL);
}

static bool add_to_sum(void *context, const struct event *event)
{
	struct builder *builder = context;
	const struct explained_call *explained = &event->explained;

	if (explained->call.probe != builder->sum.probe.id)
		return true;
	builder->sum.calls += explained->summed ?: 1;
	builder->sum.duration += explained->call.duration;
	add_parts(builder, explained, false);
	return true;
}

static void find_normal_time(struct slow_figures *sum, const struct counts *counts)
{
	struct timing timing = { 0 };

	map_foreach(entry, &counts->probes.totals) {
		struct path_timing more =
			timing_as_event(&((const struct probe_totals *)entry->pointer)->timing, 0);

		if (pair_high(entry->key) == sum->probe.id)
			timing_add(&timing, &more);
	}
	sum->normal_time = timing.calls ? timing_percentile(&timing, 50) : 0;
	sum->normal_doubt = timing_is_dominated(&timing) ? MAX(timing_resolution(&timing), 1) : 0;
	vec_free(&timing.buckets);
}

static void build_sum(struct builder *builder, struct tree *tree, const struct probe *probe)
{
	builder->sum = (struct slow_figures){ .probe = *probe };
	find_normal_time(&builder->sum, builder->input->counts);
	explained_calls_replay(&builder->input->counts->explained, add_to_sum, builder);
	slow_causes_find(&builder->sum, &builder->parts);
	add_causes(builder, tree, add_whole(builder, tree, probe->id, builder->sum));
}

void view_build_slow_calls(struct snapshot *snapshot, const struct view_input *input)
{
	struct builder builder = { snapshot, input,
				   .parts = { &input->profile->catalog, &snapshot->arena,
					      .hides_native = input->query->zoom.hide_native } };
	struct tree *sums = view_wanted(snapshot, VIEW_SLOW_SUM);

	vec_foreach(each, &input->profile->probes) {
		const struct probe *probe = &each->probe;

		if (probe->state == STATE_OFF || !(probe->measures & MEASURE_SLOW))
			continue;
		snapshot->slow.threshold =
			MIN(snapshot->slow.threshold ?: UINT64_MAX, probe->threshold);
		snapshot->slow.follows_p99 |= probe_spec_follows_p99(probe->spec);
		snapshot->slow.is_starting |= probe->state == STATE_STARTING;
		snapshot->slow.unexplained += probe->unexplained;
		snapshot->slow.unlisted +=
			explained_calls_unlisted(&input->counts->explained, probe->id);
		snapshot->slow.may_be_missing |= probe->flags & (COUNT_ESTIMATED | COUNT_PARTIAL);
		if (sums)
			build_sum(&builder, sums, probe);
	}
	if (sums)
		tree_sort(sums, NULL);
	build_calls(&builder);
	part_builder_free(&builder.parts);
}
