/* What the views of slow calls and of wakers share: stacks as figures, and parts as rows. */
#pragma once

#include "base/arena.h"
#include "model/catalog.h"
#include "model/tree.h"

typedef VEC(struct part_figures) part_vec;

/* Start with the first two set and the rest zero. All figures go into the arena. */
struct part_builder {
	const struct catalog *catalog;
	struct arena *arena;
	bool hides_native;
	struct map stacks; /* struct stack_figures, by id and role */
	function_vec frames;
	u32_vec lines;

	part_vec parts;
	struct map places; /* in `parts`, plus one */
};

void part_builder_free(struct part_builder *builder);
const struct stack_figures *part_builder_stack(struct part_builder *builder, uint32_t stack,
					       bool is_waker);
/* Adds it to the one of `parts` that looks the same, if there is one. `by_thread`: of the waker. */
void part_builder_add(struct part_builder *builder, struct part_figures part, bool by_thread);
/* Hands over the parts so far, longest first, in the arena. */
struct part_figures *part_builder_take(struct part_builder *builder, size_t *count);

static inline bool stack_figures_have(const struct stack_figures *stack,
				      const struct function *function)
{
	for (size_t i = 0; i < stack->count; i++)
		if (function_original(stack->frames[i]) == function_original(function))
			return true;
	return false;
}

/* Adds a row with `total` and `slow`, and returns it. */
uint32_t part_builder_row(struct part_builder *builder, struct tree *tree, uint32_t parent,
			  uint64_t id, struct slow_row row, uint64_t total);
/* A row of the kind SLOW_ROW_PART or SLOW_ROW_WAKER, with the frames of that stack below it. */
uint32_t part_builder_stack_row(struct part_builder *builder, struct tree *tree, uint32_t parent,
				struct slow_row row);
