/* In the probes pane: the list of slow calls, one of them opened, and the sum of them all. */
#include "present/slow_words.h"
#include "ui/state.h"

static const struct slow_figures *figures_of(const struct row *row)
{
	return row->node->slow->figures;
}

/* A waker has the time of the wait above it. */
static bool has_time(const struct row *row)
{
	return row->node->slow->kind <= SLOW_ROW_PART;
}

static struct figure column_took(const struct row *row)
{
	return units_marked(figures_of(row)->call->flags & CALL_FINISHED ? "" : ">",
			    units_duration(row->node->total));
}

FIGURE_CELL(column_start, units_seconds(row->node->time, 3))
TEXT_CELL(column_task, figures_of(row)->call->comm)
FIGURE_CELL(column_thread, units_plain(figures_of(row)->call->tid))
FIGURE_CELL(column_share,
	    has_time(row) ? units_share(row->node->total, figures_of(row)->duration) : BLANK)
FIGURE_CELL(column_time, has_time(row) ? units_duration(row->node->total) : BLANK)
FIGURE_CELL(column_each, has_time(row)
				 ? units_duration(row->node->total / MAX(figures_of(row)->calls, 1))
				 : BLANK)

/* Frees the text. */
static void put_words(struct line *line, enum style style, char *text)
{
	line_put(line, style, text);
	free(text);
}

static void draw_listed(struct line *line, const struct row *row)
{
	const struct slow_figures *figures = figures_of(row);
	struct line start = *line;

	/* The reason must not be crowded out. */
	start.end = line->x + (line->end - line->x) / 3;
	if (figures->key)
		put_words(&start, STYLE_ACCENT,
			  slow_words_key(figures->key, figures->call->flags & CALL_KEY_IS_NUMBER));
	else if (row->snapshot->probe_count > 1)
		line_put(&start, STYLE_ACCENT, row->node->label);
	if (start.x > line->x) {
		line->x = start.x;
		line_put(line, STYLE_PLAIN, "  ");
	}
	if (!call_is_over(figures->call->flags))
		line_put(line, STYLE_WARNING, "not finished: ");
	put_words(line, STYLE_PLAIN, slow_words_reason(figures));
}

void draw_waker(struct line *line, const struct part_figures *part)
{
	put_words(line, STYLE_ACCENT, slow_words_waker(part));
	/* On a narrow screen the stack is cut off before it has left the libraries. */
	if (!(part->waker->flags & TASK_INTERRUPT) && part->waker_stack->place)
		line_print(line, STYLE_PLAIN, " in %s", part->waker_stack->place->name);
	line_put(line, STYLE_PLAIN, ": ");
	put_words(line, STYLE_PLAIN,
		  slow_words_stack(part->waker_stack, terminal_glyphs()->called_by));
}

static void draw_explained(struct line *line, const struct row *row)
{
	const struct slow_row *slow = row->node->slow;

	switch (slow->kind) {
	case SLOW_ROW_WHOLE:
		line_put(line, STYLE_STRONG, row->node->function->name);
		if (!slow->figures->call)
			line_print(line, STYLE_PLAIN, ", %s slow call%s",
				   units_count(slow->figures->calls).text,
				   units_plural(slow->figures->calls));
		break;
	case SLOW_ROW_CAUSE:
		put_words(line, STYLE_STRONG, slow_words_cause(slow->cause, !slow->figures->call));
		break;
	case SLOW_ROW_PART:
		put_words(line, STYLE_PLAIN,
			  slow_words_stack(slow->part->stack, terminal_glyphs()->called_by));
		break;
	case SLOW_ROW_WAKER:
		line_put(line, STYLE_PLAIN, "ended by ");
		draw_waker(line, slow->part);
		break;
	default:
		table_draw_name(line, row);
		line_print(line, STYLE_DIM, "  %s", row->node->image->name);
		if (row->node->line)
			line_print(line, STYLE_DIM, ":%u", row->node->line);
	}
}

static struct page *page_of(struct ui *ui)
{
	return probes_pane.page(ui);
}

static void say_why_empty(struct ui *ui, struct area area)
{
	const struct snapshot *snapshot = ui->view->snapshot;
	char *text, *none = slow_words_none(snapshot);

	if (!(snapshot->probe_measures & MEASURE_SLOW))
		text = xstrdup(*ui_status(ui, SOURCE_PROBES)->problem
				       ? ui_status(ui, SOURCE_PROBES)->problem
				       : NO_SLOW_PROBE ". Esc goes to the probes.");
	else if (snapshot->slow.is_starting)
		text = xstrdup("The probe is being switched on.");
	else if (page_of(ui)->table == &slow_call_table)
		text = xstrdup(
			snapshot->query.slow_call == ui->query.slow_call
				? "This call is no longer in the list. Esc goes back to that."
				: "");
	else
		text = xasprintf("%s so far. One that does is listed here, even before it ends. v "
				 "shows the time of a normal call, and Esc the probe.",
				 none);
	area_paragraph(area, STYLE_PLAIN, text);
	free(text);
	free(none);
}

/* Frees the text. Returns how many rows it took. */
static int footnote(struct area area, enum style style, char *text)
{
	int rows = area_footnote(area, MAX(area.height / 4, 1), style, text);

	free(text);
	return rows;
}

/* The verdict is too long for a row, so that of the selected call is spelt out below the rows. */
static void draw(struct ui *ui, struct area area)
{
	struct page *page = page_of(ui);
	const struct tree *tree = page_tree(page, ui->view);
	const struct tree_node *selected = tree_list_selected(&page->list, tree);
	text_list gaps = slow_words_gaps(ui->view->snapshot);

	if (gaps.count)
		area.height -= footnote(area, STYLE_WARNING, text_list_join(&gaps, "; "));
	text_list_free(&gaps);
	if (tree_is_empty(tree)) {
		say_why_empty(ui, area);
		return;
	}
	if (selected && ui->focus == PANE_PROBES) {
		const struct tree_node *whole = tree_top_of(tree, selected);

		if (whole->slow->figures->call)
			area.height -= footnote(area, STYLE_PLAIN, slow_words_call(whole));
		area.height -=
			footnote(area, STYLE_STRONG, slow_words_verdict(whole->slow->figures));
	}
	page_draw(page, ui->view, area, ui->focus == PANE_PROBES, ui->search);
}

static bool act(struct ui *ui, enum action action)
{
	const struct tree_node *selected = ui_selected(ui);
	struct page *page = page_of(ui);

	if (action == ACTION_ENTER && selected && page->table == &slow_calls_table) {
		struct page *opened = ui_page_of(ui, &slow_call_table);

		tree_list_free(&opened->list);
		*opened = page_create(&slow_call_table);
		ui->query.slow_call = selected->key;
		ui->probe_table = &slow_call_table;
		return true;
	}
	if (action == ACTION_BACK && page->table != &slow_calls_table && !page->list.filter) {
		ui->probe_table = &slow_calls_table;
		return true;
	}
	/* A row that is no function has nothing to drill into, but it can be opened. */
	return action == ACTION_ENTER && selected && selected->first_child &&
	       tree_list_act(&page->list, page_tree(page, ui->view),
			     tree_list_is_expanded(&page->list, selected) ? ACTION_COLLAPSE
									  : ACTION_EXPAND,
			     1);
}

static const char *label(struct ui *ui, enum action action, const char *usual)
{
	const struct table *table = page_of(ui)->table;
	const struct tree_node *selected = ui_selected(ui);

	if (action == ACTION_ENTER)
		return !selected		    ? NULL
		       : table == &slow_calls_table ? "open"
		       : selected->first_child	    ? NULL
						    : usual;
	if (action == ACTION_BACK)
		return table == &slow_calls_table ? "probes" : "list";
	if (action == ACTION_NEXT_VIEW)
		return table == &slow_sum_table ? "probes" : "sum of all";
	return usual;
}

static const struct pane behaviour = {
	.act = act,
	.draw = draw,
	.label = label,
	.footer = (const enum action[]){ ACTION_ENTER, ACTION_BUDGET, ACTION_EXPAND,
					 ACTION_COLLAPSE, ACTION_NEXT_VIEW, ACTION_BACK,
					 ACTION_EDIT_PROBE, ACTION_EXCLUDE, ACTION_NONE },
};

const struct table slow_calls_table = {
	VIEW_SLOW_CALLS,
	{ { "TOOK", 8, .figure = column_took },
	  { "START", 9, column_start, .narrowest_screen = 100 },
	  { "TASK", -10, NULL, column_task, .narrowest_screen = 130 },
	  { "TID", 7, column_thread, .narrowest_screen = 130 } },
	"WHY",
	draw_listed,
	"slow calls, slowest first",
	.is_flat = true,
	.behaviour = &behaviour,
};

const struct table slow_call_table = {
	VIEW_SLOW_CALL,
	{ { "SHARE", 6, .figure = column_share }, { "TIME", 8, .figure = column_time } },
	"WHAT ITS THREAD DID",
	draw_explained,
	"one slow call",
	.open_depth = 2,
	.behaviour = &behaviour,
};

const struct table slow_sum_table = {
	VIEW_SLOW_SUM,
	{ { "SHARE", 6, .figure = column_share },
	  { "TIME", 8, column_time, .narrowest_screen = 100 },
	  { "PER CALL", 8, .figure = column_each } },
	"WHAT THEIR THREADS DID",
	draw_explained,
	"all slow calls together",
	.open_depth = 1,
	.behaviour = &behaviour,
};

void ui_show_slow_calls(struct ui *ui)
{
	ui->probe_table = &slow_calls_table;
	ui_focus(ui, PANE_PROBES);
}
