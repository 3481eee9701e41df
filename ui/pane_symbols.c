/* The hottest symbols, images or threads; or, after drilling, a function's relatives or code. */
#include "ui/sorting.h"

static const struct table symbols_table = { VIEW_SYMBOLS,
					    { CPU_COLUMN, SELF_COLUMN, TOTAL_COLUMN, WEIGHT_COLUMNS,
					      TREND_COLUMN, IMAGE_COLUMN(50) },
					    "SYMBOL",
					    .is_flat = true };
static const struct table images_table = { VIEW_IMAGES,
					   { CPU_COLUMN, SELF_COLUMN, TOTAL_COLUMN, WEIGHT_COLUMNS,
					     TREND_COLUMN },
					   "IMAGE",
					   .is_flat = true };

static bool is_in_callers(const struct row *row)
{
	return tree_top_of(row->tree, row->node) ==
	       tree_at(row->tree, tree_find_top(row->tree, BRANCH_CALLERS));
}

FIGURE_CELL(column_callee_self, is_in_callers(row) || row->node->slow ? BLANK : column_self(row))
FIGURE_CELL(column_share_of_focus,
	    units_share(row->node->total,
			tree_at(row->tree, tree_find_top(row->tree, BRANCH_CALLERS))->total))

/* The callees' shares leave out the function's own code, so their heading gives that. */
static void draw_relative(struct line *line, const struct row *row)
{
	const struct tree_node *node = row->node;

	if (node->slow && node->slow->kind == SLOW_ROW_WAKER) {
		draw_waker(line, node->slow->part);
		return;
	}
	table_draw_name(line, row);
	if (node->function || node->slow)
		return;
	if (is_in_callers(row))
		line_print(line, STYLE_PLAIN, " of %s", row->snapshot->focus->name);
	else
		line_print(line, STYLE_DIM, "  (%s is in its own code)",
			   units_share(node->self, node->total).text);
}

const struct table relatives_table = {
	VIEW_RELATIVES,
	{ { "SHARE", 6, .figure = column_share_of_focus },
	  TOTAL_COLUMN,
	  WEIGHT_COLUMNS,
	  { "SELF", 6, .figure = column_callee_self },
	  IMAGE_COLUMN(70) },
	"FUNCTION",
	draw_relative,
	.open_depth = 1,
};

static const struct {
	const struct table *table;
	const char *name;
	enum view next;
} groupings[VIEW_COUNT] = {
	[VIEW_WAITS] = { &waits_table, "by cause", VIEW_SYMBOLS },
	[VIEW_SYMBOLS] = { &symbols_table, "by function", VIEW_IMAGES },
	[VIEW_IMAGES] = { &images_table, "by image", VIEW_PROCESSES },
	[VIEW_PROCESSES] = { &processes_table, "by process", VIEW_THREADS },
	[VIEW_THREADS] = { &threads_table, "by thread", VIEW_SYMBOLS },
};

static struct page *page(struct ui *ui)
{
	return ui->trail.count ? &vec_last(&ui->trail)->page
			       : ui_page_of(ui, groupings[ui->grouping].table);
}

/* Without a C++ function's parameters, for which a title has no room. */
static char *describe_crumb(const struct crumb *crumb)
{
	const char *name = crumb->name ?: crumb->function->name, *end = strrchr(name, ')');
	size_t length = strlen(name);

	if (end && (!end[1] || !strcmp(end, ") const"))) {
		for (int open = 1; open && end > name;) {
			end--;
			open += (*end == ')') - (*end == '(');
		}
		length = end > name ? (size_t)(end - name) : length;
	}
	return xasprintf("%s %s%.*s", terminal_glyphs()->then,
			 crumb->page.table == &code_table ? "code of " : "", (int)length, name);
}

/* The newest steps, as many as there is room for. */
static void describe_trail(const struct ui *ui, text_buffer *title)
{
	enum {
		REST_OF_TITLE = 20
	};
	int room = ui->areas[PANE_SYMBOLS].width - REST_OF_TITLE;
	text_list crumbs = { 0 };

	for (size_t i = ui->trail.count; i-- && room >= 0;) {
		char *crumb = describe_crumb(&ui->trail.items[i]);

		room -= text_columns(crumb) + 1;
		if (room < 0 && crumbs.count)
			text_replace(&crumb, terminal_glyphs()->ellipsis);
		vec_insert(&crumbs, 0, crumb);
	}

	char *trail = text_list_join(&crumbs, " ");
	text_append(title, "%s", trail);
	free(trail);
	text_list_free(&crumbs);
}

static void describe(struct ui *ui, text_buffer *title)
{
	if (ui->trail.count)
		describe_trail(ui, title);
	if (!ui->trail.count && ui->grouping != VIEW_SYMBOLS)
		text_append_item(title, "%s", groupings[ui->grouping].name);
	title_add_order(ui, page(ui)->table->view, title);
	title_add_zoom(ui, title);
}

static const char *empty_text(struct ui *ui)
{
	if (!ui->trail.count || !ui->view->snapshot->samples)
		return ui_no_samples_text(ui);
	return "No sample has this function in its stack. Press b to count its calls and see their "
	       "callers, or Esc to go back.";
}

static enum view next_grouping(const struct ui *ui)
{
	return ui->grouping == VIEW_THREADS ? ui_first_grouping(ui) : groupings[ui->grouping].next;
}

static const char *label(struct ui *ui, enum action action, const char *usual)
{
	if (action != ACTION_NEXT_VIEW)
		return usual;
	return ui->trail.count ? NULL : groupings[next_grouping(ui)].name;
}

static bool act(struct ui *ui, enum action action)
{
	if (ui->trail.count &&
	    (action == ACTION_BACK
		     ? !page(ui)->list.filter
		     : action == ACTION_TREE && page(ui)->table == &relatives_table)) {
		struct crumb *left = &ui->trail.items[--ui->trail.count];

		tree_list_free(&left->page.list);
		free(left->name);
		ui_focus(ui, left->origin);
		return true;
	}
	if (action != ACTION_NEXT_VIEW || ui->trail.count)
		return false;
	ui->grouping = next_grouping(ui);
	return true;
}

const struct pane symbols_pane = {
	"Symbols",
	page,
	describe,
	empty_text,
	.act = act,
	.label = label,
	.footer = (const enum action[]){ ACTION_ENTER,	   ACTION_BACK,	      ACTION_EXPAND,
					 ACTION_COLLAPSE,  ACTION_EXPAND_ALL, ACTION_HIDE_NATIVE,
					 ACTION_HIDE_IDLE, ACTION_ANNOTATE,   ACTION_TRACE,
					 ACTION_PROBE,	   ACTION_SLOWEST,    ACTION_EARLIER,
					 ACTION_COMPARE,   ACTION_SAVE,	      ACTION_EVENT,
					 ACTION_BUDGET,	   ACTION_NEXT_VIEW,  ACTION_SEARCH,
					 ACTION_PIDS,	   ACTION_NONE },
};
