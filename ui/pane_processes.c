/* The processes that the samples fell in. The symbols pane shows their threads likewise. */
#include "present/task_words.h"
#include "ui/sorting.h"

FIGURE_CELL(column_pid, units_plain(row->node->task->pid))
FIGURE_CELL(column_tid, units_plain(row->node->task->tid))
TEXT_CELL(column_thread, row->node->label)

/* It lasts until the next call. */
static const char *column_unit(const struct row *row)
{
	static char text[128];
	char *unit = task_words_unit(row->node->task);

	text_copy(text, unit);
	free(unit);
	return text;
}

static void draw_command(struct line *line, const struct row *row)
{
	/* Two files have different processes, so a row is then all that have one name. */
	line_put(line, STYLE_PLAIN,
		 row->snapshot->before && !row->snapshot->query.compared_to
			 ? row->node->task->process_comm
			 : task_words_command(row->node->task));
}

#define TASK_FIGURES                                                                               \
	CPU_COLUMN, COLUMN("SHARE", 6, .figure = column_self), WEIGHT_COLUMNS,                     \
		COLUMN("TREND", -WINDOW_SECONDS, column_trend, NULL, STYLE_HOT, .gives_way = 2)

const struct table processes_table = {
	VIEW_PROCESSES,
	{ { "PID", 7, column_pid, .names_row = true },
	  TASK_FIGURES,
	  { "UNIT", -19, NULL, column_unit, STYLE_DIM, .gives_way = 1, .hides_if_blank = true } },
	"COMMAND",
	draw_command,
	.is_flat = true,
	.name_room = 36,
};

const struct table threads_table = {
	VIEW_THREADS,
	{ { "TID", 7, column_tid, .names_row = true },
	  TASK_FIGURES,
	  { "THREAD", -16, .text = column_thread },
	  { "PID", 7, column_pid, .gives_way = 1 } },
	"COMMAND",
	draw_command,
	.is_flat = true,
	.name_room = 24,
};

static struct page *page(struct ui *ui)
{
	return &ui->processes;
}

static void describe(struct ui *ui, text_buffer *title)
{
	title_add_order(ui, VIEW_PROCESSES, title);
	title_add_zoom(ui, title);
}

const struct pane processes_pane = {
	"Processes",
	page,
	describe,
	ui_no_samples_text,
	.footer =
		(const enum action[]){ ACTION_ENTER, ACTION_PIDS, ACTION_BACK, ACTION_HIDE_IDLE,
				       ACTION_FILTER, ACTION_EARLIER, ACTION_COMPARE, ACTION_NONE },
};
