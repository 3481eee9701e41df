#include "model/diff.h"

#include "model/emitter.h"
#include "model/probe_spec.h"
#include "model/replay.h"
#include "model/script_pairs.h"

enum {
	IN_OLD = 1,
	IN_NEW = 2
};

struct merger {
	struct profile *merged;
	struct emitter emitter;
	struct map shared_names; /* those that one profile has in several images */
	struct map image_names;	 /* with a bit for each profile that has it */
	struct map functions, locations, tasks, pids;
	struct map partners; /* of the old profile's scripts; see script_pairs_find() */
	bool has_common_task;
	bool have_scripts; /* both; in another tool's file a name is all there is */

	struct map probe_ids; /* by what makes two probes the same */

	const struct catalog *from;
	struct profile *to;
	u32_vec stacks, paths, probes; /* by id in `from` */
};

static void note_names(struct merger *merger, const struct catalog *catalog, uint64_t side)
{
	struct map images = { 0 };

	for (size_t id = 1; id < catalog->functions.count; id++) {
		const struct function *function = catalog->functions.items[id];

		if (function->original)
			continue;

		uint64_t name = hash_text(0, function->name),
			 image = hash_text(0, function->image->name);
		struct map_entry *seen = map_insert(&images, name);

		/* In scripts, many a name is in several files and classes. */
		if (seen->value && (seen->value != image || function_is_in_script(function)))
			map_insert(&merger->shared_names, name);
		seen->value = image;
	}
	map_free(&images);
	for (size_t id = 1; id < catalog->images.count; id++)
		map_insert(&merger->image_names, hash_text(0, catalog->images.items[id]->name))
			->value |= side;
}

#define COMM_KEY(profile, entry)                                                                   \
	hash_text(0, (profile)->catalog.tasks.items[pair_high((entry)->key)]->comm)

static bool have_common_task(const struct profile *before, const struct profile *after)
{
	struct map names = { 0 };
	bool found = false;

	map_foreach(entry, &before->counts.total.counters[COUNTER_SAMPLE_WEIGHT])
		map_insert(&names, COMM_KEY(before, entry));
	map_foreach(entry, &after->counts.total.counters[COUNTER_SAMPLE_WEIGHT])
		found = found || map_find(&names, COMM_KEY(after, entry));
	map_free(&names);
	return found;
}

/* Two builds of a program may have two names, so the image counts only where it has to. */
static uint32_t merge_function(struct merger *merger, const struct function *function)
{
	bool is_old = merger->to == merger->merged->baseline;
	const struct function *partner =
		is_old ? map_pointer(&merger->partners, function->id) : NULL;

	if (partner)
		function = partner;

	uint64_t key = hash_text(0, function->name), identity = 0;
	const struct image *image = function->image;

	if (function_is_in_script(function) && merger->have_scripts &&
	    (map_find(&merger->shared_names, key) || script_function_is_anonymous(function)))
		key = identity = pair_key(is_old && !partner, function->id);
	else if (map_find(&merger->shared_names, key) &&
		 map_value(&merger->image_names, hash_text(0, image->name)) == (IN_OLD | IN_NEW))
		key = hash_text(key, image->name);

	struct map_entry *known =
		map_insert(&merger->functions,
			   hash_mix(key, function->flags & (FUNCTION_INLINED | FUNCTION_KEY)));
	if (!known->value)
		known->value = emit_function(
			&merger->emitter,
			(struct function){
				.image_id = emit_image(
					&merger->emitter,
					(struct image){ .kind = image->kind,
							.name = image->name,
							.path = function_is_in_script(function)
									? image->path
									: NULL,
							.language = image->language }),
				.flags = function->flags,
				.address = identity,
				.name = function->name,
				.note = function->note,
				.first_line = function->first_line,
				.file = function->file });
	return (uint32_t)known->value;
}

static uint32_t merge_location(struct merger *merger, const struct location *location)
{
	u64_vec functions = { 0 };
	uint64_t key = 0;

	for (size_t i = 0; i < location->functions.count; i++) {
		vec_push(&functions,
			 merge_function(
				 merger,
				 function_original(merger->from->functions
							   .items[location->functions.items[i]])));
		key = hash_mix(key, *vec_last(&functions));
	}

	struct map_entry *known = map_insert(&merger->locations, key);
	if (!known->value && functions.count)
		known->value = emit_location(
			&merger->emitter,
			(struct location){ .image_id = merger->merged->catalog.functions
							       .items[functions.items[0]]
							       ->image_id,
					   .functions = { functions.items, functions.count } });
	vec_free(&functions);
	return (uint32_t)known->value;
}

/* If no thread has a namesake, they are all one, or no stack would have its like. */
static uint32_t merge_task(struct merger *merger, const struct task *task)
{
	struct task merged = *task;

	if (!merger->has_common_task)
		merged = (struct task){ .flags = TASK_UNKNOWN | (task->flags & TASK_IDLE),
					.comm = "[all]",
					.process_comm = "[all]" };

	uint64_t process = hash_text(0, merged.process_comm);
	struct map_entry *pid = map_insert(&merger->pids, process),
			 *known = map_insert(
				 &merger->tasks,
				 hash_mix(hash_text(process, merged.comm), merged.flags));
	merged.birth = (uint32_t)process;
	merged.pid = (uint32_t)(pid->value = pid->value ?: merged.pid);
	if (!known->value)
		known->value = emit_task(&merger->emitter, merged);
	return (uint32_t)known->value;
}

static uint32_t merge_function_id(struct merger *merger, uint64_t id)
{
	return merge_function(merger, function_original(merger->from->functions.items[id]));
}

/* Single calls have no like in another run, and are left out. */
static bool merge_event(void *context, const struct event *original)
{
	struct merger *merger = context;
	struct catalog *catalog = &merger->merged->catalog;
	struct event event = *original;

	if (event.kind == EVENT_HOLDING && (int64_t)original->holding.bytes > 0)
		event = (struct event){ EVENT_SAMPLE, event.time,
					.sample = { event.holding.task, event.holding.stack,
						    event.holding.bytes,
						    .calls = event.holding.blocks } };
	switch (event.kind) {
	case EVENT_SAMPLE:
		if (merger->to->statuses[SOURCE_SAMPLING].state == STATE_OFF)
			return true;
		event.sample.task =
			merge_task(merger, merger->from->tasks.items[event.sample.task]);
		event.sample.stack = merger->stacks.items[event.sample.stack];
		break;
	case EVENT_PATH_TIMING:
		if (merger->to->statuses[SOURCE_TRACING].state == STATE_OFF)
			return true;
		event.path_timing.path = merger->paths.items[event.path_timing.path];
		event.path_timing.lines = catalog_text(catalog, event.path_timing.lines);
		event.path_timing.system_call =
			catalog_text(catalog, event.path_timing.system_call);
		break;
	case EVENT_FUNCTION_CALLS:
		if (merger->to->statuses[SOURCE_TRACING].state == STATE_OFF)
			return true;
		event.function_calls.function =
			merge_function_id(merger, event.function_calls.function);
		event.function_calls.caller =
			merge_function_id(merger, event.function_calls.caller);
		break;
	case EVENT_PROBE_HITS:
		event.probe_hits.probe = merger->probes.items[event.probe_hits.probe];
		event.probe_hits.stack = merger->stacks.items[event.probe_hits.stack];
		if (!event.probe_hits.probe)
			return true;
		break;
	case EVENT_LOSS:
		break;
	default:
		return true;
	}
	counts_add(&merger->to->counts, &event);
	return true;
}

/* One probe is another's like if it is on the same function and counts the same calls. */
static uint32_t merge_probe(struct merger *merger, struct profile_probe merged)
{
	struct catalog *catalog = &merger->merged->catalog;
	struct probe *probe = &merged.probe;
	const char **texts[] = { &probe->note, &probe->spec, &probe->sum_name, &probe->hist_name,
				 &probe->key_name };

	if (probe->state == STATE_OFF || merger->to->statuses[SOURCE_PROBES].state == STATE_OFF)
		return 0;
	probe->function = merge_function_id(merger, probe->function);
	probe->measures &= ~(uint32_t)MEASURE_SLOW;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = catalog_text(catalog, *texts[i]);

	uint64_t key = hash_text(probe->function, probe_spec_clauses(probe->spec));
	/* Two of one profile stay two. */
	while (u32_vec_has(&merger->probes,
			   (uint32_t)map_value(&merger->probe_ids, key) ?: UINT32_MAX))
		key++;

	struct map_entry *known = map_insert(&merger->probe_ids, key);
	probe->id = (uint32_t)(known->value = known->value ?: merger->probe_ids.count);
	vec_extend(&merger->to->probes, probe->id + 1);
	merger->to->probes.items[probe->id] = merged;
	return probe->id;
}

static void merge_definitions(struct merger *merger, const struct profile *side)
{
	const struct catalog *from = merger->from;

	merger->probes.count = 0;
	vec_foreach(probe, &side->probes)
		vec_push(&merger->probes, merge_probe(merger, *probe));
	vec_extend(&merger->paths, from->paths.count);
	for (size_t id = 1; id < from->paths.count; id++)
		merger->paths.items[id] = emit_call_path(
			&merger->emitter, merger->paths.items[from->paths.items[id].parent],
			merge_function_id(merger, from->paths.items[id].function->id));
	vec_extend(&merger->stacks, from->stacks.count);
	for (size_t id = 1; id < from->stacks.count; id++) {
		const struct catalog_stack *stack = &from->stacks.items[id];
		uint32_t merged =
			emit_stack(&merger->emitter, merger->stacks.items[stack->parent],
				   merge_location(merger, &from->locations.items[stack->location]));

		merger->merged->catalog.stacks.items[merged].flags |= stack->flags;
		merger->stacks.items[id] = merged;
	}
}

/* A source that only one profile has is off in both. What is amiss in either holds for both. */
static void merge_status(struct merger *merger, struct status status, const struct status *other)
{
	if (!diff_can_compare(&status, other))
		return;
	status.flags |=
		other->flags & (STATUS_SLICED | STATUS_LOSSY | STATUS_LOST_UPDATES |
				STATUS_ROUND_RATE | STATUS_UNCOVERED | STATUS_MULTIPLEXED |
				STATUS_MISSED_FREES | STATUS_BARE_LOOPS | STATUS_INTERRUPTED);
	if (status.flags & STATUS_PROC_PROFILE)
		status.flags |= STATUS_NO_PERIODS;
	status.flags &= ~(uint32_t)(STATUS_PROC_PROFILE | STATUS_HELD);
	status.unit = diff_unit(&status);
	profile_apply(merger->to, &(struct event){ EVENT_STATUS, .status = status });
}

static void merge_side(struct merger *merger, const struct profile *side,
		       const struct profile *other, struct profile *to)
{
	merger->from = &side->catalog;
	merger->to = to;
	for (enum source source = SOURCE_SAMPLING; source < SOURCE_COUNT; source++)
		if (source != SOURCE_SYMBOLS)
			merge_status(merger, side->statuses[source], &other->statuses[source]);
	merge_definitions(merger, side);
	replay_counts(&side->counts, 1, merge_event, merger);
	to->counts.tracing_since = side->counts.tracing_since;
	to->counts.now = side->counts.now;
	/* What is held is no amount a second. */
	to->counts.since = side->counts.has_holdings ? side->counts.now : side->counts.since;
}

/* What was not watched is unknown, and not zero. */
static void drop_lone_probes(struct profile *one, const struct profile *other, const char *side,
			     text_list *notes)
{
	vec_foreach(each, &one->probes) {
		uint32_t id = each->probe.id;

		if (!id || (id < other->probes.count && other->probes.items[id].probe.id))
			continue;
		each->probe.state = STATE_OFF;
		vec_push(notes, xasprintf("only the %s file has the probe '%s', so it is left out",
					  side, each->probe.spec));
	}
}

struct profile *diff_profiles(const struct profile *before, const struct profile *after,
			      text_list *notes)
{
	struct profile *merged = profile_create();
	struct merger merger = { merged,
				 { .handle = profile_apply, .context = merged },
				 .partners = script_pairs_find(&before->catalog, &after->catalog),
				 .have_scripts =
					 before->catalog.has_scripts && after->catalog.has_scripts,
				 .has_common_task = have_common_task(before, after) };

	note_names(&merger, &before->catalog, IN_OLD);
	note_names(&merger, &after->catalog, IN_NEW);
	merged->baseline = profile_create();
	merge_side(&merger, after, before, merged);
	merge_side(&merger, before, after, merged->baseline);
	if (merged->statuses[SOURCE_PROBES].state != STATE_OFF) {
		drop_lone_probes(merged, merged->baseline, "new", notes);
		drop_lone_probes(merged->baseline, merged, "old", notes);
	}

	emitter_free(&merger.emitter);
	map_free(&merger.partners);
	map_free(&merger.shared_names);
	map_free(&merger.image_names);
	map_free(&merger.functions);
	map_free(&merger.locations);
	map_free(&merger.tasks);
	map_free(&merger.pids);
	map_free(&merger.probe_ids);
	vec_free(&merger.stacks);
	vec_free(&merger.paths);
	vec_free(&merger.probes);
	return merged;
}
