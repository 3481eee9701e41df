/* The processes that the samples fell in. */
#include "ui/state.h"

FIGURE_CELL(column_pid, units_plain(row->node->task->pid))
TEXT_CELL(column_command, row->node->label)

/* A cgroup's path says most at its end, so a long one loses its first folders. */
static void draw_container(struct line *line, const struct row *row)
{
	const char *whole = row->node->task->cgroup, *path = whole;

	for (const char *next; *path && text_columns(path) + (path > whole) > line->end - line->x &&
			       (next = strchr(path + 1, '/'));)
		path = next;
	line_print(line, STYLE_DIM, "%s%s", path > whole ? terminal_glyphs()->ellipsis : "", path);
}

const struct table processes_table = {
	VIEW_PROCESSES,
	{ SELF_COLUMN,
	  WEIGHT_COLUMNS,
	  TREND_COLUMN,
	  { "PID", 7, .figure = column_pid },
	  { "COMMAND", -16, .text = column_command } },
	"CONTAINER OR CGROUP",
	draw_container,
	.is_flat = true,
};

static struct page *page(struct ui *ui)
{
	return &ui->processes;
}

const struct pane processes_pane = {
	"Processes",
	page,
	title_add_zoom,
	ui_no_samples_text,
	.footer = (const enum action[]){ ACTION_PIDS, ACTION_ENTER, ACTION_BACK, ACTION_FILTER,
					 ACTION_SEARCH, ACTION_SORT, ACTION_FREEZE,
					 ACTION_NEXT_PANE, ACTION_NONE },
};
