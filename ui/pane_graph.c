/* The timed tree and its slowest calls, or the flat tracer's counts and events. */
#include "ui/histogram.h"
#include "ui/sorting.h"

TEXT_CELL(column_recent_marker, timing_recent_marker(row->node->timing))
OVER_CELLS(row->node->timing)
FIGURE_CELL(column_average, summary_durations(row->node->timing, "-").average)
FIGURE_CELL(column_p99, summary_durations(row->node->timing, "-").p99)
FIGURE_CELL(column_max, summary_durations(row->node->timing, "-").max)
FIGURE_CELL(column_self_of_own, units_share(row->node->self, row->node->total))
FIGURE_CELL(column_overhead, summary_overhead(row->node->timing))

static void draw_timed_name(struct line *line, const struct row *row)
{
	text_list remarks = row->snapshot->before ? (text_list){ 0 }
						  : summary_remarks(row->node->timing, false);

	line_put(line, STYLE_PLAIN, row->node->label);
	/* A count that is cut short would be a wrong one. */
	vec_foreach(remark, &remarks) {
		const char *gap = remark == remarks.items ? "  " : "";

		if (line->x + text_columns(gap) + text_columns(*remark) > line->end)
			break;
		line_print(line, STYLE_DIM, "%s%s", gap, *remark);
	}
	text_list_free(&remarks);
}

static const struct table graph_table = {
	VIEW_GRAPH,
	{
		{ "", -1, NULL, column_recent_marker, .style = STYLE_WARNING },
		{ "CALLS", 5, .figure = column_calls },
		{ "CALLS/s", 7, column_rate, .gives_way = 4 },
		{ "AVG", 7, .figure = column_average },
		{ "P99", 7, column_p99, .gives_way = 3 },
		{ "MAX", 7, .figure = column_max },
		{ ">10us", 5, column_over_10us, .gives_way = 1 },
		{ ">100us", 6, .figure = column_over_100us },
		{ ">1ms", 4, .figure = column_over_1ms },
		{ "SELF", 6, column_self_of_own, .gives_way = 2 },
		{ "PROBES", 7, column_overhead, NULL, STYLE_DIM, .gives_way = 5,
		  .is_for_user_graph = true },
	},
	"FUNCTION",
	draw_timed_name,
	.open_depth = 1,
	.name_room = 28,
};

TEXT_CELL(column_marker, timing_marker(row->node->total))
FIGURE_CELL(column_duration, units_duration(row->node->total))
FIGURE_CELL(column_self_time, units_duration(row->node->self))
FIGURE_CELL(column_start, units_duration(row->node->time - tree_top_of(row->tree, row->node)->time))

static void draw_call(struct line *line, const struct row *row)
{
	line_put(line, STYLE_PLAIN, row->node->label);
	if (row->node->depth == 1) {
		char *call = summary_kept_call(row->node);

		line_print(line, STYLE_DIM, "  %s", call);
		free(call);
	}
}

static const struct table slowest_table = {
	VIEW_SLOWEST,
	{
		{ "", -1, NULL, column_marker, .style = STYLE_WARNING },
		{ "TIME", 7, .figure = column_duration },
		{ "SELF", 7, .figure = column_self_time },
		{ "AFTER", 7, column_start, NULL, STYLE_DIM, .narrowest_screen = 100 },
	},
	"FUNCTION",
	draw_call,
	.title = "slowest calls",
};

static void draw_function_or_caller(struct line *line, const struct row *row)
{
	line_print(line, STYLE_PLAIN, "%s%s%s",
		   row->node->depth > 1 ? terminal_glyphs()->called_by : "",
		   row->node->depth > 1 ? " " : "", row->node->label);
}

static const struct table functions_table = {
	VIEW_FUNCTIONS,
	{ { "CALLS", 12, .figure = column_calls }, { "CALLS/s", 10, .figure = column_rate } },
	"FUNCTION",
	draw_function_or_caller,
	.title = "calls by function and caller",
};

TEXT_CELL(column_task, row->node->hit->event.comm)
FIGURE_CELL(column_pid, units_plain(row->node->hit->event.tid))
FIGURE_CELL(column_cpu, units_plain(row->node->hit->event.cpu))
TEXT_CELL(column_flags, row->node->hit->event.context)
FIGURE_CELL(column_timestamp, units_seconds(row->node->hit->event.kernel_time, 6))

static void draw_event(struct line *line, const struct row *row)
{
	line_put(line, STYLE_PLAIN, row->node->label);
	line_print(line, STYLE_DIM, " %s %s", terminal_glyphs()->called_by,
		   row->node->hit->caller->name);
}

static const struct table events_table = {
	VIEW_EVENTS,
	{ { "TASK", -10, .text = column_task },
	  { "PID", 7, .figure = column_pid },
	  { "CPU", 3, .figure = column_cpu },
	  { "FLAGS", 5, .text = column_flags },
	  { "TIMESTAMP", 14, .figure = column_timestamp } },
	"FUNCTION",
	draw_event,
	.title = "latest calls",
	.is_flat = true,
	.follows_end = true,
};

static struct page *page(struct ui *ui)
{
	if (ui_counts_functions(ui))
		return ui_page_of(ui, ui->shows_calls ? &events_table : &functions_table);
	return ui_page_of(ui, ui->shows_calls ? &slowest_table : &graph_table);
}

static void describe(struct ui *ui, text_buffer *title)
{
	title_add_order(ui, VIEW_GRAPH, title);
}

static const char *empty_text(struct ui *ui)
{
	const struct status *status = ui_status(ui, SOURCE_TRACING);
	static char text[sizeof(struct error) + 100];

	if (*status->problem && status->state == STATE_OFF && ui->view->is_live &&
	    !*ui_status(ui, SOURCE_PROBES)->problem) {
		snprintf(text, sizeof(text),
			 "Press f on a user function to time its callees. Kernel functions cannot "
			 "be traced: %s",
			 status->problem);
		return text;
	}
	if (*status->problem)
		return status->problem;
	switch (status->state) {
	case STATE_OFF:
		if (ui_is_of_two_files(ui))
			return "A graph can be compared only if both files have one.";
		return ui->view->is_live
			       ? "Press f to time everything that a function calls, or m to "
				 "count its calls by caller. Type its name, or select it in "
				 "Symbols first."
			       : "This recording has no graph. Record one with --graph FUNCTION.";
	case STATE_STARTING:
		return "Tracing is being switched on.";
	case STATE_PAUSED:
		return "Tracing is off. T switches it on.";
	default:
		return ui_is_of_two_files(ui) ? NO_CALLS_IN_DIFF
		       : ui->view->settings.values[SETTING_THRESHOLD].is_on
			       ? "No call has been that slow yet. L changes how long a call must "
				 "take."
			       : "No call has finished yet.";
	}
}

static const char *idle_hint(struct ui *ui)
{
	const struct status *status = ui_status(ui, SOURCE_TRACING);

	if (status->state != STATE_OFF)
		return NULL;
	return *status->problem	   ? status->problem
	       : ui->view->is_live ? "f on a function times its callees"
				   : "not recorded";
}

/* Opens the call that `o` asked for, once the snapshot has the calls. */
static void update(struct ui *ui)
{
	struct page *slowest = ui_page_of(ui, &slowest_table);
	const struct tree *tree = page_tree(slowest, ui->view);

	tree_foreach_child(call, tree, 0) {
		if (tree_at(tree, call)->function->id != ui->wanted_slow_root)
			continue;
		ui->wanted_slow_root = 0;
		tree_list_expand_below(&slowest->list, tree, call);
		tree_list_select(&slowest->list, tree, call);
		slowest->list.top = slowest->list.cursor;
	}
}

static int draw_histogram(const struct ui *ui, const struct tree_node *node, struct area area)
{
	bool is_diff = ui->view->snapshot->before;
	const char *side = ui_is_of_two_files(ui) ? " in the new file" : " in the stretch AFTER";
	struct histogram histogram = histogram_of_timing(
		xasprintf("Durations of %s%s", node->label, is_diff ? side : ""), node->timing);
	char *remark =
		is_diff ? xstrdup("") : xasprintf("%s calls a second", summary_rate(node).text);
	int rows = histogram_draw(&histogram, remark, area, area.height / 2 + 1);

	histogram_free(&histogram);
	free(remark);
	return rows;
}

static void draw(struct ui *ui, struct area area)
{
	struct page *shown = page(ui);
	const struct tree_node *node = tree_list_selected(&shown->list, page_tree(shown, ui->view));
	const char *problem = ui_status(ui, SOURCE_TRACING)->problem;
	bool has_focus = ui->focus == PANE_GRAPH;

	area.height -= area_footnote(area, MAX(area.height / 4, 1), STYLE_WARNING, problem);
	if (ui->shows_histogram && has_focus && node && shown->table == &graph_table &&
	    area.height > 3)
		area.height -= draw_histogram(ui, node, area);
	page_draw(shown, ui->view, area, has_focus, ui->search);
}

/* The probes of a user tree follow what is expanded. */
static void follow_expansion(struct ui *ui, const struct tree_node *node, enum action action)
{
	bool is_expanded = tree_list_is_expanded(&page(ui)->list, node);

	if (!ui->view->is_live || !(node->flags & COUNT_IN_USER_CODE) ||
	    is_expanded != (action == ACTION_COLLAPSE))
		return;
	ui->awaited = engine_set(ui->engine,
				 (struct request){ is_expanded ? SETTING_COLLAPSE : SETTING_EXPAND,
						   .path = node->timing->path });
	if (node->flags & COUNT_UNOPENED && !is_expanded)
		ui_notify(ui, false, "now timing the calls of %s too; the counts start again",
			  node->label);
}

static bool act(struct ui *ui, enum action action)
{
	const struct tree_node *node = ui_selected(ui);
	bool is_tree = page(ui)->table == &graph_table;

	if (is_tree && node && (action == ACTION_EXPAND || action == ACTION_COLLAPSE))
		follow_expansion(ui, node, action);
	if (action == ACTION_EXPAND_ALL && ui->view->is_live && ui->view->snapshot->has_user_graph)
		ui_notify(ui, false,
			  "E expands only what is being timed. Right times the calls of a row, and "
			  "D sets how many levels are timed.");
	if (action == ACTION_NEXT_VIEW ||
	    (action == ACTION_BACK && ui->shows_calls && !page(ui)->list.filter)) {
		ui->shows_calls = !ui->shows_calls;
	} else if (action == ACTION_SLOWEST && is_tree && node) {
		ui->wanted_slow_root =
			tree_top_of(page_tree(page(ui), ui->view), node)->function->id;
		ui->shows_calls = true;
	} else if (action == ACTION_HISTOGRAM && is_tree && node) {
		ui->shows_histogram = !ui->shows_histogram;
	} else {
		return false;
	}
	return true;
}

static const char *label(struct ui *ui, enum action action, const char *usual)
{
	const struct tree_node *node = ui_selected(ui);
	enum source_state state = ui_status(ui, SOURCE_TRACING)->state;
	bool is_tree = page(ui)->table == &graph_table, is_flat = ui_counts_functions(ui);
	bool is_in_use = state != STATE_OFF && state != STATE_FAILED;
	bool is_of_kernel = ui->view->is_live && !(node && node->flags & COUNT_IN_USER_CODE);

	switch (action) {
	case ACTION_BACK:
		return ui->shows_calls && !page(ui)->list.filter ? "back" : usual;
	case ACTION_NEXT_VIEW:
		return !is_in_use || ui->shows_calls ? NULL
		       : is_flat		     ? "latest calls"
						     : "slowest calls";
	case ACTION_SLOWEST:
		return is_tree && node ? "slowest call" : NULL;
	case ACTION_HISTOGRAM:
		return is_tree && node ? usual : NULL;
	case ACTION_FUNCTIONS:
		return !is_of_kernel ? NULL : is_flat && is_in_use ? "back to the graph" : usual;
	case ACTION_TRACE_FILTER:
		return is_of_kernel && is_in_use ? usual : NULL;
	case ACTION_THRESHOLD:
	case ACTION_DEPTH:
		return ui->view->is_live && is_in_use && !is_flat ? usual : NULL;
	case ACTION_TRACING:
		return !ui->view->is_live || state == STATE_OFF ? NULL
		       : state == STATE_FAILED			? "try again"
		       : state == STATE_PAUSED			? "resume"
								: usual;
	default:
		return usual;
	}
}

const struct pane graph_pane = {
	"Graph",
	page,
	describe,
	empty_text,
	idle_hint,
	act,
	update,
	draw,
	.label = label,
	.footer = (const enum action[]){ ACTION_EXPAND, ACTION_COLLAPSE, ACTION_COSTLIEST,
					 ACTION_SLOWEST, ACTION_TRACE, ACTION_BUDGET,
					 ACTION_THRESHOLD, ACTION_BACK, ACTION_TRACING,
					 ACTION_EXCLUDE, ACTION_FUNCTIONS, ACTION_HISTOGRAM,
					 ACTION_NEXT_VIEW, ACTION_ENTER, ACTION_TRACE_FILTER,
					 ACTION_DEPTH, ACTION_NONE },
};
