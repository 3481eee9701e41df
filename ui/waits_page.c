/* In the symbols pane: what threads wait for, and in which of the program's functions. */
#include "ui/state.h"

/* Time spent so, for each second that has passed. */
static struct figure column_threads(const struct row *row)
{
	double threads = units_ratio(row->node->total, row->snapshot->span);
	struct figure figure = { "<0.1" };

	if (threads >= 0.05)
		snprintf(figure.text, sizeof(figure.text), "%.1f", threads);
	return figure;
}

/* So that the first screen has every cause, and still says where. */
static void draw_cause(struct line *line, const struct row *row)
{
	table_draw_name(line, row);
	if (row->is_expanded)
		return;
	tree_foreach_child(place, row->tree, tree_index_of(row->tree, row->node))
		line_print(line, STYLE_PLAIN, "%s%s",
			   place == row->node->first_child ? " in " : ", ",
			   tree_at(row->tree, place)->label);
}

const struct table waits_table = {
	VIEW_WAITS,
	{ { "SHARE", 6, .figure = column_total },
	  { "TIME", 8, .figure = column_amount },
	  { "THREADS", 7, .figure = column_threads },
	  { "WAITS", 5, column_weighed_calls, .gives_way = 2 },
	  { "TREND", -WINDOW_SECONDS, column_trend, NULL, STYLE_HOT, .gives_way = 1 } },
	"CAUSE, AND THE FUNCTIONS THAT WAIT",
	draw_cause,
	.name_room = 50,
	.footer = (const enum action[]){ ACTION_EXPAND, ACTION_COLLAPSE, ACTION_ENTER,
					 ACTION_HIDE_IDLE, ACTION_ZOOM_TASK, ACTION_BACK,
					 ACTION_EVENT, ACTION_BUDGET, ACTION_NEXT_VIEW,
					 ACTION_HIDE_NATIVE, ACTION_EARLIER, ACTION_COMPARE,
					 ACTION_SLOWEST, ACTION_ANNOTATE, ACTION_NONE },
};
