#include "engine/command_lines.h"

enum {
	FRESH_ROWS = 100
};

static void refresh(struct tree_node *node, struct arena *arena)
{
	char *command = procfs_command(node->task->pid), *clean = text_sanitize(command);

	if (*clean) {
		struct task *task = arena_copy(arena, node->task, sizeof(*task));

		task->command = arena_text(arena, clean);
		node->task = task;
	}
	free(command);
	free(clean);
}

void command_lines_refresh(struct snapshot *snapshot, const struct process_table *processes)
{
	const struct tree *tree = &snapshot->views[VIEW_PROCESSES];
	size_t count = 0;

	tree_foreach_child(row, tree, 0) {
		struct tree_node *node = tree_at(tree, row);
		const struct process *process = map_pointer(&processes->processes, node->task->pid);

		if (count++ == FRESH_ROWS)
			break;
		if (process && process->birth == node->task->birth && !process->has_exited &&
		    !process->is_stuck)
			refresh(node, &snapshot->arena);
	}
}
