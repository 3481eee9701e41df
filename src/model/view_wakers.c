/* Who ends the waits: of every waiting stack, or of those through one function. */
#include "model/part_rows.h"
#include "model/snapshot.h"
#include "model/thread_states.h"
#include "model/views.h"

/* With a focus, waiting stacks are not told apart. */
static void add_tally(struct part_builder *builder, const struct view_input *input,
		      const struct tally *tally, const struct function *focus)
{
	if (!tally)
		return;
	map_foreach(entry, &tally->wakings) {
		const struct waking *waking = entry->pointer;
		const struct task *task = builder->catalog->tasks.items[waking->task];
		const struct stack_figures *stack =
			part_builder_stack(builder, waking->stack, false);
		struct part_figures part = { focus ? THREAD_ASLEEP
						   : thread_state_of(stack->frames[0]),
					     focus ? NULL : stack,
					     part_builder_stack(builder, waking->waker_stack, true),
					     builder->catalog->tasks.items[waking->waker_task],
					     .time = waking->time,
					     waking->calls };
		const struct named_wait *wait = view_wait_of(input, waking->stack);

		part.is_waker_elsewhere = part.waker->pid != task->pid;
		if (view_takes_task(input, task) &&
		    (!focus || stack_figures_have(stack, focus) || (wait && wait->frame == focus)))
			part_builder_add(builder, part, false);
	}
}

static const struct part_figures *collect(struct part_builder *builder,
					  const struct view_input *input,
					  const struct function *focus, size_t *count)
{
	if (input->query->cumulative)
		add_tally(builder, input, &input->counts->total, focus);
	for (size_t second = 0; !input->query->cumulative && second < WINDOW_SECONDS; second++)
		add_tally(builder, input, input->window.seconds[second], focus);
	return part_builder_take(builder, count);
}

void view_add_wakers(struct snapshot *snapshot, const struct view_input *input)
{
	struct part_builder builder = { &input->profile->catalog, &snapshot->arena,
					.hides_native = input->query->zoom.hide_native };
	struct tree *tree = &snapshot->views[VIEW_RELATIVES];
	size_t count;
	const struct part_figures *parts = collect(&builder, input, snapshot->focus, &count);
	uint32_t heading = count ? part_builder_row(&builder, tree, 0, BRANCH_WAKERS,
						    (struct slow_row){ 0 }, 0)
				 : 0;

	for (size_t i = 0; i < count; i++) {
		part_builder_stack_row(&builder, tree, heading,
				       (struct slow_row){ SLOW_ROW_WAKER, .part = &parts[i] });
		tree_at(tree, heading)->label = "Woken by";
		tree_at(tree, heading)->total += parts[i].time;
		tree_at(tree, heading)->calls += parts[i].count;
	}
	part_builder_free(&builder);
}

void view_build_wakers(struct snapshot *snapshot, const struct view_input *input)
{
	struct part_builder builder = { &input->profile->catalog, &snapshot->arena,
					.hides_native = input->query->zoom.hide_native };
	struct tree *tree = view_wanted(snapshot, VIEW_WAKERS);
	size_t count;

	if (!tree)
		return;

	const struct part_figures *parts = collect(&builder, input, NULL, &count);
	for (size_t i = 0; i < count; i++) {
		uint32_t row = part_builder_stack_row(
			&builder, tree, 0, (struct slow_row){ SLOW_ROW_PART, .part = &parts[i] });

		part_builder_stack_row(&builder, tree, row,
				       (struct slow_row){ SLOW_ROW_WAKER, .part = &parts[i] });
	}
	tree_sort(tree, NULL);
	part_builder_free(&builder);
}
