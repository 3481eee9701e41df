#include "model/emitter.h"

#include "base/clock.h"

#include <stdio.h>
#include <string.h>

enum {
	WARMTH_SLOTS = 1 << 16,
	WARM = 16, /* how often something must come up, at first */
	/* It must be twice as warm for each further eighth of the limit. */
	WARMTH_STEPS = 8,
};

#define OTHER_NOTE                                                                                 \
	"what is seldom seen is added up here, once it is ten minutes old or a limit is reached"

struct warmth {
	uint32_t tag, count;
};

struct bounds {
	struct limits limits;
	const struct map *weights;
	struct map shared_tasks;
	struct map callers_names; /* by hash */
	uint32_t other_task, other_location;
	uint32_t last_merged_stack;
	struct warmth *warmth; /* by hash; NULL until a limit is reached */
};

void emitter_free(struct emitter *emitter)
{
	if (emitter->bounds) {
		map_free(&emitter->bounds->shared_tasks);
		map_free(&emitter->bounds->callers_names);
		free(emitter->bounds->warmth);
	}
	free(emitter->bounds);
	emitter->bounds = NULL;
	map_free(&emitter->images);
	map_free(&emitter->functions);
	stack_index_free(&emitter->stacks);
	map_free(&emitter->tasks);
	map_free(&emitter->paths);
	map_free(&emitter->markers);
}

/* The catalog keeps for good the name of each thread that has made a traced or probed call. */
static void limit_name(struct bounds *bounds, const char **comm)
{
	uint64_t key = hash_text(0, *comm);

	if (bounds->callers_names.count < bounds->limits.callers_names)
		map_insert(&bounds->callers_names, key);
	else if (!map_find(&bounds->callers_names, key))
		*comm = OTHER_NAME;
}

void emit(const struct emitter *emitter, struct event event)
{
	struct bounds *bounds = emitter->bounds;

	if (bounds && event.kind == EVENT_KEPT_CALL)
		limit_name(bounds, &event.kept_call.comm);
	if (bounds && event.kind == EVENT_FUNCTION_HIT)
		limit_name(bounds, &event.function_hit.comm);
	if (bounds && event.kind == EVENT_PROBED_CALL)
		limit_name(bounds, &event.probed_call.comm);
	if (bounds && event.kind == EVENT_EXPLAINED_CALL)
		limit_name(bounds, &event.explained.call.comm);
	if (bounds && event.kind == EVENT_SAMPLE &&
	    bounds->weights->count >= bounds->limits.pairs &&
	    !map_find(bounds->weights, pair_key(event.sample.task, event.sample.stack)))
		event.sample.task = bounds->other_task;
	emitter->handle(emitter->context, &event);
}

/* Whether `key` would be one too many in the emitter's map of that name. */
#define is_past_limit(emitter, table, key)                                                         \
	((emitter)->bounds && (emitter)->table.count >= (emitter)->bounds->limits.table &&         \
	 !map_find(&(emitter)->table, key))

/* Counts one more sighting. Rivals for a slot wear each other down, so the frequent one keeps it.
 */
static bool has_become_warm(struct bounds *bounds, uint64_t key, size_t count, size_t limit)
{
	uint64_t hash = hash_mix(0, key), step = (count - limit) * WARMTH_STEPS / limit;

	if (!bounds->warmth)
		bounds->warmth = xcalloc(WARMTH_SLOTS, sizeof(*bounds->warmth));

	struct warmth *slot = &bounds->warmth[hash % WARMTH_SLOTS];
	if (slot->tag == pair_high(hash))
		slot->count++;
	else if (slot->count > 1)
		slot->count--;
	else
		*slot = (struct warmth){ pair_high(hash), 1 };
	if (slot->tag != pair_high(hash) || step >= WARMTH_STEPS ||
	    slot->count < (uint32_t)WARM << step)
		return false;
	slot->count = 0;
	return true;
}

/* Finds or assigns the id for `key`; true if it is new. */
static bool intern(struct map *ids, uint64_t key, uint32_t *id)
{
	struct map_entry *entry = map_insert(ids, key);
	bool is_new = !entry->value;

	if (is_new)
		entry->value = ids->count;
	*id = (uint32_t)entry->value;
	return is_new;
}

static uint64_t mix_text(uint64_t hash, const char **text)
{
	if (!*text)
		*text = "";
	return hash_text(hash, *text);
}

uint32_t emit_image(struct emitter *emitter, struct image image)
{
	uint64_t key =
		mix_text(mix_text(mix_text(image.kind, &image.name), &image.path), &image.build_id);

	if (intern(&emitter->images, mix_text(key, &image.language), &image.id))
		emit(emitter, (struct event){ EVENT_IMAGE, .image = image });
	return image.id;
}

static uint64_t function_key(struct function *function)
{
	uint64_t key = hash_mix(pair_key(function->image_id, function->flags), function->address);

	key = hash_mix(key, pair_key(function->first_line, function->last_line));
	return mix_text(mix_text(mix_text(key, &function->name), &function->note), &function->file);
}

static struct function other_function(uint32_t image)
{
	return (struct function){
		.image_id = image, .flags = FUNCTION_UNNAMED, .name = OTHER_NAME, .note = OTHER_NOTE
	};
}

uint32_t emit_function(struct emitter *emitter, struct function function)
{
	uint64_t key = function_key(&function);

	if (is_past_limit(emitter, functions, key)) {
		function = other_function(function.image_id);
		key = function_key(&function);
	}
	if (intern(&emitter->functions, key, &function.id))
		emit(emitter, (struct event){ EVENT_FUNCTION, .function = function });
	return function.id;
}

static uint64_t task_key(struct task *task)
{
	uint64_t key = hash_mix(pair_key(task->pid, task->tid), pair_key(task->birth, task->flags));

	key = mix_text(mix_text(key, &task->comm), &task->process_comm);
	return mix_text(mix_text(key, &task->cgroup), &task->command);
}

static uint32_t intern_task(struct emitter *emitter, uint64_t key, struct task task)
{
	if (intern(&emitter->tasks, key, &task.id))
		emit(emitter, (struct event){ EVENT_TASK, .task = task });
	return task.id;
}

static size_t most_shared_tasks(const struct bounds *bounds)
{
	return bounds->limits.tasks / WARMTH_STEPS;
}

/* Cold tasks share a row with their namesakes, while there is room for such rows. */
static uint32_t emit_shared_task(struct emitter *emitter, const char *program)
{
	struct bounds *bounds = emitter->bounds;
	char name[64];

	snprintf(name, sizeof(name), "%.32s%s" OTHER_NAME, program, *program ? " " : "");

	struct task task = { .birth = (uint32_t)hash_text(0, name),
			     .comm = name,
			     .process_comm = name };
	uint64_t key = task_key(&task);

	if (bounds->shared_tasks.count > most_shared_tasks(bounds) &&
	    !map_find(&emitter->tasks, key))
		return bounds->other_task;
	task.id = intern_task(emitter, key, task);
	map_insert(&bounds->shared_tasks, task.id);
	return task.id;
}

uint32_t emit_task(struct emitter *emitter, struct task task)
{
	uint64_t key = task_key(&task);

	/* Idle time in a shared row would pass for work. */
	if (is_past_limit(emitter, tasks, key) && !(task.flags & TASK_IDLE) &&
	    !has_become_warm(emitter->bounds, key, emitter->tasks.count,
			     emitter->bounds->limits.tasks))
		return emit_shared_task(emitter, task.process_comm);
	return intern_task(emitter, key, task);
}

void emitter_limit(struct emitter *emitter, struct limits limits, const struct map *weights)
{
	emitter->bounds = NEW(struct bounds);
	*emitter->bounds = (struct bounds){ limits, .weights = weights };
	emitter->bounds->other_task = emit_shared_task(emitter, "");
}

void emitter_start_generation(struct emitter *emitter)
{
	struct bounds *bounds = emitter->bounds;

	stack_index_free(&emitter->stacks);
	map_free(&emitter->tasks);
	map_free(&bounds->shared_tasks);
	free(bounds->warmth);
	bounds->warmth = NULL;
	bounds->last_merged_stack = 0;
	bounds->other_task = emit_shared_task(emitter, "");
}

static bool is_shared(const struct task *task)
{
	return !task->pid && strstr(task->comm, OTHER_NAME);
}

uint32_t emit_task_again(struct emitter *emitter, struct task task)
{
	task.id = intern_task(emitter, task_key(&task), task);
	if (is_shared(&task))
		map_insert(&emitter->bounds->shared_tasks, task.id);
	return task.id;
}

uint32_t emit_cold_task(struct emitter *emitter, const struct task *task)
{
	const struct bounds *bounds = emitter->bounds;

	if (task->pid)
		return emit_shared_task(emitter, task->process_comm);
	/* Half of the shared rows are left for programs that are yet to come. */
	return is_shared(task) && bounds->shared_tasks.count > most_shared_tasks(bounds) / 2
		       ? bounds->other_task
		       : emit_task_again(emitter, *task);
}

bool emitter_task_is_shared(const struct emitter *emitter, uint32_t task)
{
	return emitter->bounds && map_find(&emitter->bounds->shared_tasks, task);
}

uint32_t emit_stack_again(struct emitter *emitter, struct stack stack)
{
	stack.id = stack_index_find(&emitter->stacks, stack.parent, stack.location);
	if (!stack.id) {
		stack.id = stack_index_add(&emitter->stacks, stack.parent, stack.location);
		emit(emitter, (struct event){ EVENT_STACK, .stack = stack });
	}
	return stack.id;
}

/* A cold stack keeps its innermost frame, so self time stays right, and loses its callers. */
uint32_t emit_stack(struct emitter *emitter, uint32_t parent, uint32_t location)
{
	struct bounds *bounds = emitter->bounds;
	size_t count = emitter->stacks.keys.count;
	bool is_cold = parent && bounds && count >= bounds->limits.stacks &&
		       !stack_index_find(&emitter->stacks, parent, location) &&
		       (parent == bounds->last_merged_stack ||
			!has_become_warm(bounds, pair_key(parent, location), count,
					 bounds->limits.stacks));

	if (is_cold)
		parent = emit_marker_stack(emitter, OTHER_NAME, OTHER_NOTE);

	uint32_t id =
		emit_stack_again(emitter, (struct stack){ .parent = parent, .location = location });
	if (is_cold)
		bounds->last_merged_stack = id;
	return id;
}

static uint32_t emit_other_function(struct emitter *emitter)
{
	return emit_function(
		emitter, other_function(emit_image(emitter, (struct image){ .kind = IMAGE_NONE })));
}

uint32_t emit_call_path(struct emitter *emitter, uint32_t parent, uint32_t function)
{
	if (is_past_limit(emitter, paths, pair_key(parent, function)))
		function = emit_other_function(emitter);

	struct call_path path = { .parent = parent, .function = function };

	if (intern(&emitter->paths, pair_key(parent, function), &path.id))
		emit(emitter, (struct event){ EVENT_CALL_PATH, .call_path = path });
	return path.id;
}

static uint32_t define_location(struct emitter *emitter, struct location location)
{
	if (!location.id)
		location.id = ++emitter->location_count;
	emit(emitter, (struct event){ EVENT_LOCATION, .location = location });
	return location.id;
}

uint32_t emit_location(struct emitter *emitter, struct location location)
{
	struct bounds *bounds = emitter->bounds;

	if (!bounds || (location.id ? location.id != bounds->other_location
				    : emitter->location_count < bounds->limits.locations))
		return define_location(emitter, location);
	/* It stands for many addresses, so none of them may rename it. */
	if (!bounds->other_location) {
		uint64_t function = emit_other_function(emitter);

		bounds->other_location = define_location(
			emitter,
			(struct location){ .image_id = emit_image(
						   emitter, (struct image){ .kind = IMAGE_NONE }),
					   .functions = { &function, 1 } });
	}
	return bounds->other_location;
}

uint32_t emit_marker_function(struct emitter *emitter, const char *name, const char *note)
{
	uint32_t image = emit_image(emitter, (struct image){ .kind = IMAGE_NONE });

	return emit_function(emitter, (struct function){ .image_id = image,
							 .flags = FUNCTION_MARKER,
							 .name = name,
							 .note = note });
}

uint32_t emit_marker_location(struct emitter *emitter, const char *name, const char *note)
{
	struct map_entry *known = map_insert(&emitter->markers, hash_text(0, name));

	if (!known->value) {
		uint32_t image = emit_image(emitter, (struct image){ .kind = IMAGE_NONE });
		uint64_t function = emit_marker_function(emitter, name, note);

		known->value = define_location(
			emitter,
			(struct location){ .image_id = image, .functions = { &function, 1 } });
	}
	return (uint32_t)known->value;
}

uint32_t emit_key_location(struct emitter *emitter, const char *key, bool is_number)
{
	struct map_entry *known = map_insert(&emitter->markers, hash_text(1 + is_number, key));

	if (!known->value) {
		uint32_t image = emit_image(emitter, (struct image){ .kind = IMAGE_NONE });
		uint64_t function = emit_function(
			emitter, (struct function){ .image_id = image,
						    .flags = FUNCTION_MARKER | FUNCTION_KEY |
							     (is_number ? FUNCTION_NUMBER : 0),
						    .name = key });

		known->value =
			emit_location(emitter, (struct location){ .image_id = image,
								  .functions = { &function, 1 } });
	}
	return (uint32_t)known->value;
}

uint32_t emit_gap_location(struct emitter *emitter)
{
	return emit_marker_location(emitter, OTHER_NAME, OTHER_NOTE);
}

uint32_t emit_marker_stack(struct emitter *emitter, const char *name, const char *note)
{
	return emit_stack_again(
		emitter, (struct stack){ .location = emit_marker_location(emitter, name, note),
					 .flags = STACK_TRUNCATED });
}

uint32_t emit_truncated_root(struct emitter *emitter)
{
	return emit_marker_stack(emitter, "[truncated]",
				 "the outer callers of these stacks could not be found");
}

uint32_t emit_truncated_inlines(struct emitter *emitter, uint32_t image)
{
	return emit_function(
		emitter,
		(struct function){ .image_id = image,
				   .flags = FUNCTION_INLINED,
				   .name = "[truncated]",
				   .note = "more functions are inlined here than can be shown" });
}

uint64_t emitter_time(const struct emitter *emitter, uint64_t clock)
{
	clock = MIN(clock, emitter->end);
	return clock > emitter->origin ? clock - emitter->origin : 1;
}

uint64_t emitter_now(const struct emitter *emitter)
{
	return emitter_time(emitter, clock_now());
}

void emit_message(const struct emitter *emitter, enum message_level level, const char *format, ...)
{
	char *text = FORMATTED(format);

	emit(emitter,
	     (struct event){ EVENT_MESSAGE, emitter_now(emitter), .message = { level, text } });
	free(text);
}

void emit_loss(const struct emitter *emitter, uint64_t time, enum loss_kind kind, uint64_t count)
{
	if (count)
		emit(emitter, (struct event){ EVENT_LOSS, time, .loss = { kind, count } });
}

void emit_status(struct emitter *emitter, uint64_t time, struct status status)
{
	uint64_t key = hash_mix(pair_key(status.state, status.flags),
				pair_key(status.generation, status.unwatched_children));

	key = mix_text(mix_text(mix_text(key, &status.summary), &status.problem), &status.event);
	if (key != emitter->last_status[status.source])
		emit(emitter, (struct event){ EVENT_STATUS, time, .status = status });
	emitter->last_status[status.source] = key;
}
