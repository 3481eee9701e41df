#include "model/diff.h"

#include "model/emitter.h"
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

	const struct catalog *from;
	struct counts *to;
	u32_vec stacks; /* by id in `from` */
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
		map_insert(&merger->functions, hash_mix(key, function->flags & FUNCTION_INLINED));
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
				.first_line = function->first_line });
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

static bool merge_event(void *context, const struct event *original)
{
	struct merger *merger = context;
	struct event event = *original;

	if (event.kind == EVENT_HOLDING && (int64_t)original->holding.bytes > 0)
		event = (struct event){ EVENT_SAMPLE, event.time,
					.sample = { event.holding.task, event.holding.stack,
						    event.holding.bytes,
						    .calls = event.holding.blocks } };
	if (event.kind == EVENT_SAMPLE) {
		event.sample.task =
			merge_task(merger, merger->from->tasks.items[event.sample.task]);
		event.sample.stack = merger->stacks.items[event.sample.stack];
	}
	if (event.kind == EVENT_SAMPLE ||
	    (event.kind == EVENT_LOSS && event.loss.kind != LOSS_TRACE_EVENTS &&
	     event.loss.kind != LOSS_CALLS))
		counts_add(merger->to, &event);
	return true;
}

static void merge_side(struct merger *merger, const struct profile *side, struct counts *to)
{
	merger->from = &side->catalog;
	merger->to = to;
	vec_extend(&merger->stacks, side->catalog.stacks.count);
	for (size_t id = 1; id < side->catalog.stacks.count; id++) {
		const struct catalog_stack *stack = &side->catalog.stacks.items[id];
		uint32_t merged = emit_stack(
			&merger->emitter, merger->stacks.items[stack->parent],
			merge_location(merger, &side->catalog.locations.items[stack->location]));

		merger->merged->catalog.stacks.items[merged].flags |= stack->flags;
		merger->stacks.items[id] = merged;
	}
	replay_counts(&side->counts, 1, merge_event, merger);
}

struct profile *diff_profiles(const struct profile *before, const struct profile *after)
{
	struct profile *merged = profile_create();
	struct merger merger = { merged,
				 { .handle = profile_apply, .context = merged },
				 .partners = script_pairs_find(&before->catalog, &after->catalog),
				 .have_scripts =
					 before->catalog.has_scripts && after->catalog.has_scripts,
				 .has_common_task = have_common_task(before, after) };
	struct status sampling = after->statuses[SOURCE_SAMPLING];

	note_names(&merger, &before->catalog, IN_OLD);
	note_names(&merger, &after->catalog, IN_NEW);
	merged->baseline = NEW(struct counts);
	sampling.flags |=
		before->statuses[SOURCE_SAMPLING].flags &
		(STATUS_SLICED | STATUS_LOSSY | STATUS_LOST_UPDATES | STATUS_ROUND_RATE |
		 STATUS_UNCOVERED | STATUS_MULTIPLEXED | STATUS_MISSED_FREES | STATUS_BARE_LOOPS);
	sampling.flags &= ~(uint32_t)(STATUS_PROC_PROFILE | STATUS_HELD);
	emit_status(&merger.emitter, 0, sampling);
	merge_side(&merger, after, &merged->counts);
	merge_side(&merger, before, merged->baseline);

	emitter_free(&merger.emitter);
	map_free(&merger.partners);
	map_free(&merger.shared_names);
	map_free(&merger.image_names);
	map_free(&merger.functions);
	map_free(&merger.locations);
	map_free(&merger.tasks);
	map_free(&merger.pids);
	vec_free(&merger.stacks);
	return merged;
}
