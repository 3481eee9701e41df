/* Each probe with its stacks or its tree of callers; or the latest calls. */
#include "model/probe_spec.h"
#include "present/probe_figures.h"
#include "present/slow_words.h"
#include "ui/histogram.h"
#include "ui/state.h"

/* A frame of a stack has no figures. */
#define PROBE_CELL(name, value) FIGURE_CELL(name, row->node->probe ? (value) : BLANK)

PROBE_CELL(column_share,
	   row->node->depth > 1
		   ? units_share(row->node->calls, tree_top_of(row->tree, row->node)->calls)
		   : BLANK)
PROBE_CELL(column_probe_rate, column_rate(row))
PROBE_CELL(column_probe_calls, column_calls(row))
PROBE_CELL(column_sum, probe_figure_sum(row->node->probe))
PROBE_CELL(column_sum_rate, probe_figure_sum_rate(row->node->probe))
PROBE_CELL(column_average, summary_durations(&row->node->probe->totals.timing, "").average)
PROBE_CELL(column_p99, summary_durations(&row->node->probe->totals.timing, "").p99)
PROBE_CELL(column_max, summary_durations(&row->node->probe->totals.timing, "").max)

TEXT_CELL(column_marker,
	  row->node->probe ? timing_recent_marker(&row->node->probe->totals.timing) : "")
OVER_CELLS(row->node->probe ? &row->node->probe->totals.timing : NULL)

static void draw_frame(struct line *line, const struct tree_node *frame)
{
	line_put(line, STYLE_PLAIN, frame->label);
	line_put(line, STYLE_DIM, summary_inline_mark(frame->function));
}

static void draw_callers(struct line *line, const struct row *row, bool after_function)
{
	tree_foreach_child(frame, row->tree, tree_index_of(row->tree, row->node)) {
		if (after_function || frame != row->node->first_child)
			line_print(line, STYLE_DIM, " %s ", terminal_glyphs()->called_by);

		char *place = summary_frame_line(tree_at(row->tree, frame));
		draw_frame(line, tree_at(row->tree, frame));
		line_put(line, STYLE_DIM, place);
		free(place);
	}
}

static void draw_probe(struct line *line, const struct tree_node *node)
{
	const struct probe *probe = &node->probe->probe;

	line_put(line, STYLE_STRONG, node->label);
	line_put(line, STYLE_ACCENT, probe_spec_clauses(probe->spec));
	if (probe->state == STATE_PAUSED || probe->state == STATE_STARTING)
		line_put(line, STYLE_WARNING,
			 probe->state == STATE_PAUSED ? "  paused" : "  starting");
	line_print(line, STYLE_DIM, "  %s", node->image->name);
	if (*probe->note)
		line_print(line, STYLE_WARNING, "  %s", probe->note);
}

static void draw_key(struct line *line, const struct function *key)
{
	char *words = slow_words_key(key->name, key->flags & FUNCTION_NUMBER);

	line_put(line, STYLE_ACCENT, words);
	free(words);
}

static void draw_name(struct line *line, const struct row *row)
{
	const struct function *key =
		row->node->depth > 1 && row->node->probe ? row->node->probe->key : NULL;

	if (key)
		draw_key(line, key);
	if (row->node->depth == 1) {
		draw_probe(line, row->node);
	} else if (row->node->probe && row->tree == &row->snapshot->views[VIEW_PROBES]) {
		draw_callers(line, row, key);
	} else if (!key) {
		draw_frame(line, row->node);
		line_print(line, STYLE_DIM, "  %s", row->node->image->name);
		if (row->node->line)
			line_print(line, STYLE_DIM, ":%u", row->node->line);
	}
}

#define TIME_COLUMN(title, width, cell, rank)                                                      \
	COLUMN(title, width, cell, .gives_way = (rank), .needed_measure = MEASURE_TIME)
#define FIGURE_COLUMNS                                                                             \
	{                                                                                          \
		COLUMN("", -1, NULL, column_marker, STYLE_WARNING,                                 \
		       .needed_measure = MEASURE_TIME),                                            \
			COLUMN("SHARE", 6, .figure = column_share),                                \
			COLUMN("CALLS/s", 7, column_probe_rate, .gives_way = 2),                   \
			COLUMN("CALLS", 5, .figure = column_probe_calls),                          \
			COLUMN("SUM/s", 5, column_sum_rate, .gives_way = 4,                        \
			       .needed_measure = MEASURE_SUM),                                     \
			COLUMN("SUM", 5, column_sum, .needed_measure = MEASURE_SUM),               \
			TIME_COLUMN("AVG", 7, column_average, 0),                                  \
			TIME_COLUMN("P99", 7, column_p99, 3),                                      \
			TIME_COLUMN("MAX", 7, column_max, 0),                                      \
			TIME_COLUMN(">10us", 5, column_over_10us, 7),                              \
			TIME_COLUMN(">100us", 6, column_over_100us, 6),                            \
			TIME_COLUMN(">1ms", 4, column_over_1ms, 5)                                 \
	}

enum {
	ROOM_FOR_CALLERS = 44
};

static const struct table stacks_table = {
	VIEW_PROBES, FIGURE_COLUMNS,  "FUNCTION AND CALLERS",
	draw_name,   .open_depth = 1, .name_room = ROOM_FOR_CALLERS
};
static const struct table callers_table = {
	VIEW_PROBE_CALLERS, FIGURE_COLUMNS,  "FUNCTION AND CALLERS",	   draw_name,
	"tree of callers",  .open_depth = 2, .name_room = ROOM_FOR_CALLERS
};

FIGURE_CELL(column_time, row->node->depth == 1 ? units_seconds(row->node->time, 6) : BLANK)
TEXT_CELL(column_task, row->node->depth == 1 ? row->node->probed_call->comm : "")
FIGURE_CELL(column_thread, row->node->depth == 1 ? units_plain(row->node->probed_call->tid) : BLANK)

static void draw_call(struct line *line, const struct row *row)
{
	if (row->node->depth > 1) {
		draw_name(line, row);
		return;
	}

	char *call = call_figure_text(row->node->probed_call, row->node->label);
	line_put(line, STYLE_STRONG, call);
	draw_callers(line, row, true);
	free(call);
}

static const struct table calls_table = {
	VIEW_PROBED_CALLS,
	{ { "TIME", 11, .figure = column_time },
	  { "TASK", -10, NULL, column_task, .narrowest_screen = 100 },
	  { "TID", 7, .figure = column_thread } },
	"CALL AND CALLERS",
	draw_call,
	.title = "latest calls",
};

static struct page *page(struct ui *ui)
{
	return ui_page_of(ui, ui->probe_table ?: &stacks_table);
}

/* The views of slow calls are in the round only if a probe has some. */
static const struct table *next_table(struct ui *ui)
{
	const struct table *table = page(ui)->table;

	if (table == &stacks_table || table == &callers_table)
		return table == &stacks_table ? &callers_table : &calls_table;
	if (table == &calls_table)
		return ui->view->snapshot->probe_measures & MEASURE_SLOW ? &slow_calls_table : NULL;
	return table == &slow_sum_table ? NULL : &slow_sum_table;
}

static bool shows_figures(struct ui *ui)
{
	return page(ui)->table == &stacks_table || page(ui)->table == &callers_table;
}

static const char *empty_text(struct ui *ui)
{
	const char *problem = ui_status(ui, SOURCE_PROBES)->problem;

	if (*problem)
		return problem;
	if (ui->view->snapshot->probe_count && ui_is_of_two_files(ui))
		return NO_CALLS_IN_DIFF;
	if (ui->view->snapshot->probe_count)
		return ui->view->snapshot->has_probe_with_calls || !ui->view->is_live
			       ? probe_figure_why_no_calls(ui->view->snapshot)
			       : "A plain probe only counts. To list its calls with their "
				 "arguments, press e and add the word time.";
	if (ui_is_of_two_files(ui))
		return "A probe can be compared only if both files have it.";
	return ui->view->is_live
		       ? "Press b to count a function's calls exactly, stack by stack. Type its "
			 "name, or select it in Symbols first."
		       : "This recording has no probes. Record one with --probe FUNCTION.";
}

static const char *idle_hint(struct ui *ui)
{
	const struct status *status = ui_status(ui, SOURCE_PROBES);

	if (ui->view->snapshot->probe_count || status->state == STATE_FAILED)
		return NULL;
	return *status->problem	   ? status->problem
	       : ui->view->is_live ? "b on a function counts its calls by stack"
				   : "not recorded";
}

/* The nearest row at or above the cursor that has figures, or NULL. */
static const struct tree_node *selected_figures(struct ui *ui)
{
	const struct tree *tree = page_tree(page(ui), ui->view);
	const struct tree_node *node = tree_list_selected(&page(ui)->list, tree);

	if (!node || !shows_figures(ui))
		return NULL;
	return node->probe ? node : tree_at(tree, node->parent);
}

/* A histogram of an argument was asked for by name, so it shows unless H hides it. */
static int draw_histograms(struct ui *ui, const struct tree_node *node, struct area area)
{
	bool has_values = node->probe->probe.measures & MEASURE_HIST;
	histogram_vec histograms = probe_figure_histograms(node->probe);
	int room = has_values != ui->shows_histogram ? area.height / 2 + 1 : 0, used = 0;
	char *remark = xasprintf("%s%s", node->depth > 1 ? "under " : "of ", node->label);

	for (size_t i = histograms.count; i--;) {
		used += histogram_draw(&histograms.items[i], remark,
				       (struct area){ area.top, area.height - used, area.width },
				       (room - used) / (int)(i + 1));
		histogram_free(&histograms.items[i]);
	}
	vec_free(&histograms);
	free(remark);
	return used;
}

/* What has no room in the row itself. */
static int draw_remarks(const struct tree_node *node, struct area area)
{
	const char *note = node->depth == 1 ? node->probe->probe.note : "";
	char *outcomes = probe_figure_sentences(node->probe);
	char *text = xasprintf("%s%s%s", outcomes, *note ? "Note: " : "", note);
	int rows = area_footnote(area, area.height / 4, STYLE_PLAIN, text);

	free(outcomes);
	free(text);
	return rows;
}

static void draw(struct ui *ui, struct area area)
{
	const struct tree_node *node = ui->focus == PANE_PROBES ? selected_figures(ui) : NULL;

	if (node) {
		area.height -= draw_remarks(node, area);
		area.height -= draw_histograms(ui, node, area);
	}
	page_draw(page(ui), ui->view, area, ui->focus == PANE_PROBES, ui->search);
}

static bool has_histograms(struct ui *ui)
{
	const struct tree_node *node = selected_figures(ui);

	return node && node->probe->probe.measures & (MEASURE_HIST | MEASURE_TIME);
}

static bool act(struct ui *ui, enum action action)
{
	if (action == ACTION_NEXT_VIEW)
		ui->probe_table = next_table(ui);
	else if (action == ACTION_TREE && !page(ui)->table->behaviour)
		ui->probe_table = page(ui)->table == &callers_table ? NULL : &callers_table;
	else if (action == ACTION_BACK && ui->probe_table && !page(ui)->list.filter)
		ui->probe_table = NULL;
	else if (action == ACTION_SLOWEST && !ui->view->is_live &&
		 ui->view->snapshot->probe_measures & MEASURE_SLOW)
		ui_show_slow_calls(ui);
	else if (action == ACTION_HISTOGRAM && has_histograms(ui))
		ui->shows_histogram = !ui->shows_histogram;
	else if (action == ACTION_HISTOGRAM && selected_figures(ui))
		ui_notify(ui, false, "this probe has no histogram; add time or hist=EXPR to it");
	else
		return false;
	return true;
}

/* That of the selected call; or, where there is no row, the one last chosen among the stacks. */
static const struct probe *implied_probe(struct ui *ui)
{
	const struct tree *probes = &ui->view->snapshot->views[VIEW_PROBES];
	const struct tree_node *call = ui_selected(ui);
	uint32_t chosen = tree_find(probes, ui_page_of(ui, &stacks_table)->list.cursor_key)
				  ?: tree_next(probes, 0, true);

	tree_foreach_child(row, probes, 0)
		if (call && tree_at(probes, row)->function ==
				    tree_top_of(page_tree(page(ui), ui->view), call)->function)
			chosen = row;
	return chosen ? &tree_top_of(probes, tree_at(probes, chosen))->probe->probe : NULL;
}

const struct probe *ui_selected_probe(struct ui *ui)
{
	if (ui->focus != PANE_PROBES)
		return NULL;

	const struct tree_node *node = selected_figures(ui);
	const struct tree_node *slow = page(ui)->table->behaviour ? ui_selected(ui) : NULL;
	return node ? &node->probe->probe : slow ? &slow->slow->figures->probe : implied_probe(ui);
}

static const char *label(struct ui *ui, enum action action, const char *usual)
{
	const struct probe *probe = ui_selected_probe(ui);
	bool can_change = probe && ui->view->is_live;

	switch (action) {
	case ACTION_BACK:
		return ui->probe_table && !page(ui)->list.filter ? "stacks" : usual;
	case ACTION_NEXT_VIEW:
		return !ui->view->snapshot->probe_count || !next_table(ui) ? NULL
		       : next_table(ui) == &slow_calls_table		   ? "slow calls"
									   : next_table(ui)->title;
	case ACTION_SLOWEST:
		return probe && probe->measures & MEASURE_SLOW ? "slow calls"
		       : can_change			       ? action_entry(action)->label
							       : NULL;
	case ACTION_HISTOGRAM:
		return has_histograms(ui) ? usual : NULL;
	case ACTION_EDIT_PROBE:
		return can_change ? usual : NULL;
	case ACTION_EXCLUDE:
		return can_change ? "remove" : NULL;
	case ACTION_TRACING:
		return !can_change ? NULL : probe->state == STATE_PAUSED ? "resume" : usual;
	default:
		return usual;
	}
}

const struct pane probes_pane = {
	"Probes",
	page,
	NULL,
	empty_text,
	idle_hint,
	act,
	.draw = draw,
	.label = label,
	.footer =
		(const enum action[]){ ACTION_EXPAND, ACTION_COLLAPSE, ACTION_NEXT_VIEW,
				       ACTION_EDIT_PROBE, ACTION_SLOWEST, ACTION_BUDGET,
				       ACTION_EXCLUDE, ACTION_BACK, ACTION_HISTOGRAM, ACTION_PROBE,
				       ACTION_TRACING, ACTION_ENTER, ACTION_ANNOTATE, ACTION_NONE },
};
