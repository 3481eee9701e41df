/* Each probe with its stacks or its tree of callers, and the latest calls. */
#include "base/text.h"
#include "model/probe_spec.h"
#include "model/snapshot.h"
#include "model/views.h"

struct builder {
	struct snapshot *snapshot;
	const struct view_input *input;
	struct tree *tree;
	VEC(struct probe_figures) figures; /* by row */
	function_vec frames;
	u32_vec lines;		    /* of those */
	const struct function *key; /* that was on top of them, or NULL */
};

static struct probe_figures *figures_of(struct builder *builder, uint32_t row, uint32_t probe)
{
	const struct profile *profile = builder->input->profile;

	vec_extend(&builder->figures, (size_t)row + 1);

	struct probe_figures *figures = &builder->figures.items[row];
	uint64_t now = builder->input->counts->now;

	figures->probe = profile->probes.items[probe].probe;
	figures->span =
		now -
		MIN(MAX(profile->probes.items[probe].since, builder->input->counts->since), now);
	figures->totals.flags |= figures->probe.flags & COUNT_ESTIMATED;
	figures->totals.timing.flags |= figures->probe.flags & (COUNT_ESTIMATED | COUNT_PARTIAL);
	return figures;
}

static uint32_t probe_row(struct builder *builder, uint32_t id)
{
	const struct profile *profile = builder->input->profile;

	return tree_function_row(
		builder->tree, 0, id,
		profile->catalog.functions.items[profile->probes.items[id].probe.function]);
}

/* A kernel function that is being timed goes to a trampoline, which calls the function's rest. */
static void drop_trampolines(struct builder *builder)
{
	const struct function **frames = builder->frames.items;
	size_t count = builder->frames.count, kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (kept && i + 1 < count && text_starts_with(frames[i]->name, "bpf_trampoline_")) {
			i += frames[i + 1] == frames[kept - 1];
			continue;
		}
		builder->lines.items[kept] = builder->lines.items[i];
		frames[kept++] = frames[i];
	}
	builder->frames.count = builder->lines.count = kept;
}

/* The innermost frame is the probed function, unless the stack was not stored at all. */
static size_t expand_callers(struct builder *builder, uint32_t probe, uint32_t stack)
{
	const struct profile *profile = builder->input->profile;
	uint32_t below_key = profile->catalog.stacks.items[stack].parent;
	size_t first = 0;

	builder->key = view_leaf(&profile->catalog, stack);
	if (builder->key->flags & FUNCTION_KEY && below_key)
		stack = below_key;
	else
		builder->key = NULL;
	catalog_expand(&builder->input->profile->catalog, stack, true, &builder->frames);
	catalog_expand_lines(&builder->input->profile->catalog, stack, &builder->lines);
	drop_trampolines(builder);
	if (!(profile->probes.items[probe].probe.measures & MEASURE_AT_POINT)) {
		while (first + 1 < builder->frames.count &&
		       builder->frames.items[first]->flags & FUNCTION_INLINED)
			first++;
		first += first + 1 < builder->frames.count;
	}
	if (builder->input->query->zoom.hide_native)
		view_drop_native(&builder->frames, &builder->lines, first);
	return first;
}

static uint32_t frame_row(struct builder *builder, uint32_t parent, uint64_t id, size_t frame)
{
	uint32_t row = tree_function_row(builder->tree, parent, id, builder->frames.items[frame]);

	tree_at(builder->tree, row)->line = builder->lines.items[frame];
	return row;
}

/* Frames that differ only in the call site within a function are one, but in a script. */
static uint64_t frame_id(const struct builder *builder, size_t frame)
{
	return pair_key(builder->lines.items[frame], builder->frames.items[frame]->id);
}

static void add_frames(struct builder *builder, uint32_t row, size_t first)
{
	for (size_t i = first; i < builder->frames.count; i++)
		frame_row(builder, row, i - first, i);
}

static uint32_t stack_row(struct builder *builder, uint32_t probe, uint32_t stack)
{
	size_t first = expand_callers(builder, probe, stack);
	uint64_t id = builder->key ? builder->key->id : 0;

	for (size_t i = first; i < builder->frames.count; i++)
		id = hash_mix(id, frame_id(builder, i));

	uint32_t row = frame_row(builder, probe_row(builder, probe), id, first);
	figures_of(builder, row, probe)->key = builder->key;
	add_frames(builder, row, first);
	return row;
}

static uint32_t outermost_caller_row(struct builder *builder, uint32_t probe, uint32_t stack)
{
	uint32_t row = probe_row(builder, probe);
	size_t first = expand_callers(builder, probe, stack);

	if (builder->key) {
		row = tree_function_child(builder->tree, row, builder->key);
		figures_of(builder, row, probe)->key = builder->key;
	}
	for (size_t i = first; i < builder->frames.count; i++)
		row = frame_row(builder, row, frame_id(builder, i), i);
	return row;
}

static void add_totals(struct builder *builder, uint32_t row, const struct map_entry *entry)
{
	const struct view_input *input = builder->input;
	const struct profile_probe *probe = &input->profile->probes.items[pair_high(entry->key)];
	struct probe_hits hits = probe_totals_as_event(entry->pointer, 0, 0);
	double rate = window_rate(&input->window, COUNTER_PROBE_HITS, entry->key, probe->since);
	double sum_rate = window_rate(&input->window, COUNTER_PROBE_SUM, entry->key, probe->since);
	uint64_t recent_calls =
		hits.finished ? view_recent_sum(input, COUNTER_PROBE_FINISHED, entry->key) : 0;
	uint64_t recent_total =
		recent_calls ? view_recent_sum(input, COUNTER_PROBE_TIME, entry->key) : 0;

	if (probe->probe.state == STATE_PAUSED)
		rate = sum_rate = 0;
	for (; row; row = tree_at(builder->tree, row)->parent) {
		struct probe_figures *figures = figures_of(builder, row, probe->probe.id);
		struct tree_node *node = tree_at(builder->tree, row);

		probe_totals_add(&figures->totals, &hits);
		figures->totals.timing.recent_calls += recent_calls;
		figures->totals.timing.recent_total += recent_total;
		figures->sum_rate += sum_rate;
		node->calls += hits.calls;
		node->rate += (float)rate;
		node->flags |= probe->probe.flags | hits.flags;
	}
}

static const char *take_line(struct arena *arena, const char **lines)
{
	size_t length = strcspn(*lines, "\n");
	char *line = xstrndup(*lines, length), *clean = text_sanitize(line);
	const char *copy = arena_text(arena, clean);

	*lines += length + ((*lines)[length] != '\0');
	free(line);
	free(clean);
	return copy;
}

struct call_figures *view_describe_call(struct arena *arena, const struct profile *profile,
					uint64_t time, const struct probed_call *call)
{
	struct call_figures *figures = arena_alloc(arena, sizeof(*figures));
	const char *names = call->names, *texts = call->texts;
	size_t count = call->arguments.count / 2;
	struct call_argument *arguments = arena_alloc(arena, count * sizeof(*arguments));

	for (size_t i = 0; i < count; i++) {
		arguments[i].name = take_line(arena, &names);
		arguments[i].text = take_line(arena, &texts);
		arguments[i].form = (enum argument_form)call->arguments.items[2 * i];
		arguments[i].value = call->arguments.items[2 * i + 1];
	}
	*figures = (struct call_figures){
		.time = time,
		.measures = profile->probes.items[call->probe].probe.measures,
		.flags = call->flags,
		.pid = call->pid,
		.tid = call->tid,
		.comm = arena_text(arena, call->comm),
		.duration = call->duration,
		.result = call->result,
		.arguments = arguments,
		.argument_count = count,
	};
	return figures;
}

static struct call_figures *describe_call(struct builder *builder, const struct latest_call *latest)
{
	return view_describe_call(&builder->snapshot->arena, builder->input->profile, latest->time,
				  &latest->call);
}

static bool is_on(const struct builder *builder, uint32_t probe)
{
	return builder->input->profile->probes.items[probe].probe.state != STATE_OFF;
}

static void attach_latest_calls(struct builder *builder)
{
	vec_foreach(latest, &builder->input->counts->probes.latest) {
		if (!is_on(builder, latest->call.probe))
			continue;

		uint32_t row = stack_row(builder, latest->call.probe, latest->call.stack);
		struct probe_figures *figures = figures_of(builder, row, latest->call.probe);
		struct call_figures *call = describe_call(builder, latest);
		call->earlier = figures->latest;
		figures->latest = call;
	}
}

#define move_to_arena(arena, vec)                                                                  \
	do {                                                                                       \
		void *heap_ = (vec)->items;                                                        \
		(vec)->items = arena_copy(arena, heap_, (vec)->count * vec_item_size(vec));        \
		free(heap_);                                                                       \
	} while (0)

static void hand_over_figures(struct builder *builder)
{
	struct arena *arena = &builder->snapshot->arena;

	vec_foreach(figures, &builder->figures) {
		if (!figures->probe.id)
			continue;
		move_to_arena(arena, &figures->totals.timing.buckets);
		move_to_arena(arena, &figures->totals.values);
		move_to_arena(arena, &figures->totals.results);
		tree_at(builder->tree, (uint32_t)(figures - builder->figures.items))->probe =
			arena_copy(arena, figures, sizeof(*figures));
	}
	vec_free(&builder->figures);
}

static int busiest_first(const struct tree_node *a, const struct tree_node *b)
{
	return a->probe ? tree_by_calls(a, b) : 0;
}

static void build_totals(struct builder *builder, enum view view)
{
	if (!(builder->tree = view_wanted(builder->snapshot, view)))
		return;
	vec_foreach(each, &builder->input->profile->probes) {
		if (each->probe.state == STATE_OFF)
			continue;

		uint32_t row = probe_row(builder, each->probe.id);
		figures_of(builder, row, each->probe.id);
		tree_at(builder->tree, row)->flags = each->probe.flags;
	}
	map_foreach(entry, &builder->input->counts->probes.totals)
		if (is_on(builder, pair_high(entry->key)))
			add_totals(builder,
				   (view == VIEW_PROBES ? stack_row : outermost_caller_row)(
					   builder, pair_high(entry->key), pair_low(entry->key)),
				   entry);
	if (view == VIEW_PROBES)
		attach_latest_calls(builder);
	hand_over_figures(builder);
	tree_sort(builder->tree, busiest_first);
}

static int newest_first(const struct tree_node *a, const struct tree_node *b)
{
	return a->depth == 1 ? COMPARE(b->time, a->time) : 0;
}

static void build_calls(struct builder *builder)
{
	const struct profile *profile = builder->input->profile;

	if (!(builder->tree = view_wanted(builder->snapshot, VIEW_PROBED_CALLS)))
		return;
	vec_foreach(latest, &builder->input->counts->probes.latest) {
		const struct probe *probe = &profile->probes.items[latest->call.probe].probe;

		if (!is_on(builder, probe->id))
			continue;

		uint32_t row = tree_function_row(builder->tree, 0,
						 hash_mix(probe->id, latest->call.serial),
						 profile->catalog.functions.items[probe->function]);
		tree_at(builder->tree, row)->time = latest->time;
		tree_at(builder->tree, row)->probed_call = describe_call(builder, latest);
		add_frames(builder, row, expand_callers(builder, probe->id, latest->call.stack));
	}
	tree_sort(builder->tree, newest_first);
}

static bool keeps_calls(const char *text)
{
	struct probe_spec spec;
	bool keeps = probe_spec_parse(&spec, text, &(struct error){ 0 }) &&
		     probe_spec_keeps_calls(&spec);

	probe_spec_free(&spec);
	return keeps;
}

void view_build_probes(struct snapshot *snapshot, const struct view_input *input)
{
	struct builder builder = { snapshot, .input = input };

	vec_foreach(each, &input->profile->probes) {
		if (each->probe.state == STATE_OFF)
			continue;
		snapshot->probe_measures |=
			each->probe.measures |
			(each->probe.measures & MEASURE_REAL_SUM ? MEASURE_SUM : 0);
		snapshot->has_probe_with_calls |= keeps_calls(each->probe.spec);
		snapshot->estimated[SOURCE_PROBES] |= each->probe.flags & COUNT_ESTIMATED;
	}
	map_foreach(entry, &input->counts->probes.totals) {
		const struct probe_totals *totals = entry->pointer;

		if (!is_on(&builder, pair_high(entry->key)))
			continue;
		snapshot->estimated[SOURCE_PROBES] |= totals->flags & COUNT_ESTIMATED;
		snapshot->has_dominated_rows |= timing_has_rough_figures(&totals->timing);
	}
	build_totals(&builder, VIEW_PROBES);
	build_totals(&builder, VIEW_PROBE_CALLERS);
	build_calls(&builder);
	vec_free(&builder.frames);
	vec_free(&builder.lines);
}
