#include "model/emitter.h"

void emitter_free(struct emitter *emitter)
{
	map_free(&emitter->images);
	map_free(&emitter->functions);
	map_free(&emitter->stacks);
	map_free(&emitter->tasks);
	map_free(&emitter->paths);
	map_free(&emitter->markers);
}

void emit(const struct emitter *emitter, struct event event)
{
	emitter->handle(emitter->context, &event);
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

	if (intern(&emitter->images, key, &image.id))
		emit(emitter, (struct event){ EVENT_IMAGE, .image = image });
	return image.id;
}

uint32_t emit_function(struct emitter *emitter, struct function function)
{
	uint64_t key = hash_mix(pair_key(function.image_id, function.flags), function.address);

	key = mix_text(mix_text(key, &function.name), &function.note);
	if (intern(&emitter->functions, key, &function.id))
		emit(emitter, (struct event){ EVENT_FUNCTION, .function = function });
	return function.id;
}

uint32_t emit_task(struct emitter *emitter, struct task task)
{
	uint64_t key = hash_mix(pair_key(task.pid, task.tid), pair_key(task.birth, task.flags));

	key = mix_text(mix_text(mix_text(key, &task.comm), &task.process_comm), &task.cgroup);
	if (intern(&emitter->tasks, key, &task.id))
		emit(emitter, (struct event){ EVENT_TASK, .task = task });
	return task.id;
}

static uint32_t intern_stack(struct emitter *emitter, struct stack stack)
{
	if (intern(&emitter->stacks, pair_key(stack.parent, stack.location), &stack.id))
		emit(emitter, (struct event){ EVENT_STACK, .stack = stack });
	return stack.id;
}

uint32_t emit_stack(struct emitter *emitter, uint32_t parent, uint32_t location)
{
	return intern_stack(emitter, (struct stack){ .parent = parent, .location = location });
}

uint32_t emit_call_path(struct emitter *emitter, uint32_t parent, uint32_t function)
{
	struct call_path path = { .parent = parent, .function = function };

	if (intern(&emitter->paths, pair_key(parent, function), &path.id))
		emit(emitter, (struct event){ EVENT_CALL_PATH, .call_path = path });
	return path.id;
}

uint32_t emit_location(struct emitter *emitter, struct location location)
{
	if (!location.id)
		location.id = ++emitter->location_count;
	emit(emitter, (struct event){ EVENT_LOCATION, .location = location });
	return location.id;
}

uint32_t emit_marker_stack(struct emitter *emitter, const char *name, const char *note)
{
	struct map_entry *known = map_insert(&emitter->markers, hash_text(0, name));

	if (!known->value) {
		uint32_t image = emit_image(emitter, (struct image){ .kind = IMAGE_NONE });
		uint64_t function =
			emit_function(emitter, (struct function){ .image_id = image,
								  .flags = FUNCTION_MARKER,
								  .name = name,
								  .note = note });
		uint32_t location =
			emit_location(emitter, (struct location){ .image_id = image,
								  .functions = { &function, 1 } });

		known->value = intern_stack(
			emitter, (struct stack){ .location = location, .flags = STACK_TRUNCATED });
	}
	return (uint32_t)known->value;
}

uint32_t emit_truncated_root(struct emitter *emitter)
{
	return emit_marker_stack(emitter, "[truncated]",
				 "the outer callers of these stacks could not be found");
}

void emit_loss(const struct emitter *emitter, uint64_t time, enum loss_kind kind, uint64_t count)
{
	if (count)
		emit(emitter, (struct event){ EVENT_LOSS, time, .loss = { kind, count } });
}

void emit_status(struct emitter *emitter, uint64_t time, struct status status)
{
	uint64_t key = hash_mix(pair_key(status.state, status.flags), status.generation);

	key = mix_text(mix_text(key, &status.summary), &status.problem);
	if (key != emitter->last_status[status.source])
		emit(emitter, (struct event){ EVENT_STATUS, time, .status = status });
	emitter->last_status[status.source] = key;
}
