#include "model/part_rows.h"

#include "model/views.h"
#include "model/wait_reasons.h"

void part_builder_free(struct part_builder *builder)
{
	map_free(&builder->stacks);
	map_free(&builder->places);
	vec_free(&builder->frames);
	vec_free(&builder->lines);
	vec_free(&builder->parts);
}

/* Of the builder's frames and lines. */
static struct stack_figures *keep_frames(struct part_builder *builder, bool is_waker)
{
	struct stack_figures figures = { builder->frames.items, .count = builder->frames.count };

	wait_reasons_read(&figures, is_waker);
	if (builder->hides_native)
		view_drop_native(&builder->frames, &builder->lines, 0);
	figures.count = builder->frames.count;
	figures.frames = arena_copy(builder->arena, builder->frames.items,
				    figures.count * vec_item_size(&builder->frames));
	figures.lines = arena_copy(builder->arena, builder->lines.items,
				   figures.count * vec_item_size(&builder->lines));
	figures.hash = builder->hides_native ? figures.reason : 0;
	for (size_t i = 0; i < figures.count; i++)
		figures.hash =
			hash_mix(figures.hash, pair_key(figures.lines[i], figures.frames[i]->id));
	return arena_copy(builder->arena, &figures, sizeof(figures));
}

const struct stack_figures *part_builder_stack(struct part_builder *builder, uint32_t stack,
					       bool is_waker)
{
	struct map_entry *known = map_insert(&builder->stacks, pair_key(is_waker, stack));

	if (known->pointer)
		return known->pointer;
	catalog_expand(builder->catalog, stack, true, &builder->frames);
	catalog_expand_lines(builder->catalog, stack, &builder->lines);
	return known->pointer = keep_frames(builder, is_waker);
}

/* The kernel has many ways to take a CPU away, which would split one place into as many rows. */
static const struct stack_figures *without_kernel(struct part_builder *builder,
						  const struct stack_figures *stack)
{
	if (!stack->count || stack->frames[stack->count - 1]->image->kind == IMAGE_KERNEL)
		return stack;

	struct map_entry *known = map_insert(&builder->stacks, stack->hash);
	if (known->pointer)
		return known->pointer;
	builder->frames.count = builder->lines.count = 0;
	for (size_t i = 0; i < stack->count; i++) {
		if (stack->frames[i]->image->kind == IMAGE_KERNEL)
			continue;
		vec_push(&builder->frames, stack->frames[i]);
		vec_push(&builder->lines, stack->lines[i]);
	}
	return known->pointer = keep_frames(builder, false);
}

static uint64_t key_of(const struct part_figures *part, bool by_thread)
{
	uint64_t key = hash_mix(part->state, part->stack ? part->stack->hash : 0);

	if (!part->waker)
		return key;
	key = hash_mix(key, pair_key(by_thread ? part->waker->tid : 0, part->is_waker_elsewhere));
	return hash_text(hash_mix(key, part->waker_stack->hash), part->waker->comm);
}

void part_builder_add(struct part_builder *builder, struct part_figures part, bool by_thread)
{
	if (part.state == THREAD_WITHOUT_CPU && part.stack)
		part.stack = without_kernel(builder, part.stack);

	struct map_entry *place = map_insert(&builder->places, key_of(&part, by_thread));
	if (!place->value) {
		vec_push(&builder->parts, part);
		place->value = builder->parts.count;
		return;
	}

	struct part_figures *known = &builder->parts.items[place->value - 1];
	known->time += part.time;
	known->count += part.count;
	known->has_several_wakers |= part.waker && part.waker->tid != known->waker->tid;
}

static int longest_first(const void *left, const void *right)
{
	const struct part_figures *a = left, *b = right;

	return a->time != b->time ? COMPARE(b->time, a->time)
				  : COMPARE(key_of(a, true), key_of(b, true));
}

struct part_figures *part_builder_take(struct part_builder *builder, size_t *count)
{
	*count = builder->parts.count;
	vec_sort(&builder->parts, longest_first);
	builder->parts.count = 0;
	map_free(&builder->places);
	return arena_copy(builder->arena, builder->parts.items,
			  *count * vec_item_size(&builder->parts));
}

uint32_t part_builder_row(struct part_builder *builder, struct tree *tree, uint32_t parent,
			  uint64_t id, struct slow_row row, uint64_t total)
{
	uint32_t index = tree_child(tree, parent, id);

	tree_at(tree, index)->slow = arena_copy(builder->arena, &row, sizeof(row));
	tree_at(tree, index)->total = total;
	return index;
}

uint32_t part_builder_stack_row(struct part_builder *builder, struct tree *tree, uint32_t parent,
				struct slow_row row)
{
	const struct part_figures *part = row.part;
	bool is_waker = row.kind == SLOW_ROW_WAKER;
	const struct stack_figures *stack = is_waker ? part->waker_stack : part->stack;
	uint32_t index = part_builder_row(builder, tree, parent, key_of(part, true) + is_waker, row,
					  part->time);

	tree_at(tree, index)->calls = part->count;
	tree_at(tree, index)->label = is_waker	     ? part->waker->comm
				      : stack->place ? stack->place->name
						     : "";
	row.kind = SLOW_ROW_FRAME;

	const struct slow_row *of_frames = arena_copy(builder->arena, &row, sizeof(row));
	for (size_t i = 0; i < stack->count; i++) {
		uint32_t frame = tree_function_row(tree, index, i, stack->frames[i]);

		tree_at(tree, frame)->slow = of_frames;
		tree_at(tree, frame)->line = stack->lines[i];
	}
	return index;
}
