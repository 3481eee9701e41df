/* A function's source and instructions with their samples, as a page of the symbols pane. */
#include "present/summary.h"
#include "ui/state.h"

#include <inttypes.h>

enum {
	MOST_NOTE_ROWS = 3,
	PLACE_COLUMN = 72
};

FIGURE_CELL(column_share,
	    row->node->total ? units_share(row->node->total, row->snapshot->code.samples) : BLANK)

static void draw_arrows(struct line *line, const char *arrows)
{
	static const char marks[] = "|/\\+->";
	static const char *const drawn[] = { "│", "┌", "└", "├", "─", "▸" };

	for (const char *at = arrows; *at; at++) {
		const char *mark = terminal_is_unicode() ? strchr(marks, *at) : NULL;

		line_put(line, STYLE_DIM, mark ? drawn[mark - marks] : (char[]){ *at, '\0' });
	}
}

static void draw_code(struct line *line, const struct row *row)
{
	const struct tree_node *node = row->node;
	const struct code_row *code = node->code;
	char *place = summary_code_place(row->snapshot, node);

	line_field(line, STYLE_DIM, row->snapshot->code.position_width,
		   summary_code_position(node).text);
	line_put(line, STYLE_PLAIN, " ");
	draw_arrows(line, code->arrows);
	/* That code is inlined matters more than the end of its text. */
	int end = line->end;
	if (*code->inlined && *place)
		line->end -= MIN(text_columns(place) + 2, (end - line->x) / 2);
	line_print(line,
		   code->is_source && row->snapshot->code.form == CODE_BOTH ? STYLE_ACCENT
		   : node->total					    ? STYLE_STRONG
									    : STYLE_PLAIN,
		   " %*s%s", 2 * ((int)node->depth - 1), "",
		   summary_code_text(row->snapshot, node));
	if (*code->target_name)
		line_print(line, STYLE_KERNEL, " <%s>", code->target_name);
	line->end = end;
	if (*place) {
		line_fill(line, STYLE_PLAIN, " ",
			  MIN(PLACE_COLUMN, line->end - text_columns(place) - 2));
		line_print(line, STYLE_DIM, "  %s", place);
	}
	free(place);
}

static bool is_ready(const struct ui *ui)
{
	const struct snapshot *snapshot = ui->view->snapshot;

	return snapshot->code.name && snapshot->focus == vec_last(&ui->trail)->function &&
	       snapshot->query.code_target == vec_last(&ui->trail)->target;
}

static void draw(struct ui *ui, struct area area)
{
	const struct snapshot *snapshot = ui->view->snapshot;
	char *heading = is_ready(ui) ? summary_code(snapshot) : xstrdup("Reading the code...");
	struct line line = line_in(area, 0);
	int rows = 1;

	line_print(&line, STYLE_PLAIN, " %s", heading);
	free(heading);
	if (!is_ready(ui))
		return;

	struct area notes = { area.top + 1, MIN(MOST_NOTE_ROWS, area.height / 3), area.width };
	rows += MIN(area_paragraph(notes, STYLE_WARNING, snapshot->code.note), notes.height);
	if (!tree_is_empty(&snapshot->views[VIEW_ANNOTATION]))
		page_draw(&vec_last(&ui->trail)->page, ui->view,
			  (struct area){ area.top + rows, area.height - rows, area.width },
			  ui->focus == PANE_SYMBOLS, ui->search);
}

static void go_to(struct ui *ui, uint32_t row)
{
	struct page *page = &vec_last(&ui->trail)->page;
	size_t height = (size_t)MAX(ui->areas[PANE_SYMBOLS].height - 3, 1);

	tree_list_select(&page->list, page_tree(page, ui->view), row);
	if (page->list.cursor < page->list.top || page->list.cursor + 3 >= page->list.top + height)
		page->list.top = page->list.cursor - MIN(page->list.cursor, height / 2);
}

/* A line of a script stands for what it calls too. */
static uint64_t heat_of(const struct snapshot *snapshot, uint32_t row)
{
	const struct tree_node *node = tree_at(&snapshot->views[VIEW_ANNOTATION], row);

	return function_has_lines(snapshot->focus) ? node->total : node->self;
}

/* The row with the most samples that is not hotter than `after`, which may be 0; or 0. */
static uint32_t next_hottest(const struct snapshot *snapshot, uint32_t after)
{
	const struct tree *tree = &snapshot->views[VIEW_ANNOTATION];
	uint32_t best = 0;

	for (uint32_t row = 1; row < tree->nodes.count; row++) {
		uint64_t own = heat_of(snapshot, row), limit = heat_of(snapshot, after);

		if (own > heat_of(snapshot, best) &&
		    (!after || own < limit || (own == limit && row > after)))
			best = row;
	}
	return best;
}

/* The code opens at its hottest line, in each of its forms. */
static void update(struct ui *ui)
{
	struct crumb *crumb = vec_last(&ui->trail);
	const struct snapshot *snapshot = ui->view->snapshot;

	if (!is_ready(ui) || (crumb->page.list.cursor_key && crumb->form == snapshot->code.form))
		return;
	crumb->form = snapshot->code.form;
	crumb->page.list.cursor_key = crumb->page.list.cursor = 0;
	go_to(ui, next_hottest(snapshot, 0));
}

static void follow(struct ui *ui, const struct code_row *code)
{
	const struct tree *tree = &ui->view->snapshot->views[VIEW_ANNOTATION];
	struct crumb next = { vec_last(&ui->trail)->function, page_create(&code_table),
			      .origin = PANE_SYMBOLS };

	if (code->flow == FLOW_JUMP) {
		tree_foreach_child(row, tree, 0)
			if (!tree_at(tree, row)->code->is_source &&
			    tree_at(tree, row)->code->address == code->target)
				go_to(ui, row);
	} else if (code->flow != FLOW_CALL) {
		ui_notify(ui, false, "Enter follows a direct call or a jump%s",
			  code->is_source ? ", in the assembly" : "");
	} else {
		next.function = code->callee ?: next.function;
		next.target = code->callee ? 0 : code->target;
		next.name = code->callee ? NULL : xstrdup(code->target_name);
		vec_push(&ui->trail, next);
	}
}

static const struct {
	const char *name;
	enum code_form next;
} forms[CODE_FORM_COUNT] = {
	[CODE_BOTH] = { "with source", CODE_SOURCE },
	[CODE_SOURCE] = { "source only", CODE_ASSEMBLY },
	[CODE_ASSEMBLY] = { "assembly only", CODE_BOTH },
};

static bool act(struct ui *ui, enum action action)
{
	const struct snapshot *snapshot = ui->view->snapshot;
	const struct tree_node *node = is_ready(ui) ? ui_selected(ui) : NULL;

	if (function_has_lines(snapshot->focus) &&
	    (action == ACTION_NEXT_VIEW || action == ACTION_ANNOTATE || action == ACTION_ENTER)) {
		ui_notify(ui, false, "this function has no assembly; r shows what it calls");
	} else if (action == ACTION_NEXT_VIEW || action == ACTION_ANNOTATE) {
		if (snapshot->code.has_source || !is_ready(ui))
			ui->query.code_form = forms[ui->query.code_form].next;
		else
			ui_notify(ui, false, "there is no source for this function, only assembly");
	} else if (action == ACTION_COSTLIEST && node) {
		uint32_t row = tree_index_of(&snapshot->views[VIEW_ANNOTATION], node);

		go_to(ui, next_hottest(snapshot, row) ?: next_hottest(snapshot, 0));
	} else if (action == ACTION_ENTER && node) {
		follow(ui, node->code);
	} else {
		return action == ACTION_ENTER;
	}
	return true;
}

static const char *label(struct ui *ui, enum action action, const char *usual)
{
	const struct snapshot *snapshot = ui->view->snapshot;
	const struct tree_node *node = is_ready(ui) ? ui_selected(ui) : NULL;

	if (action == ACTION_ENTER)
		return node && node->code->flow != FLOW_ONWARD ? "follow" : NULL;
	if (action == ACTION_COSTLIEST)
		return snapshot->code.samples ? "next hottest" : NULL;
	if (action == ACTION_NEXT_VIEW)
		return snapshot->code.has_source && !function_has_lines(snapshot->focus)
			       ? forms[forms[snapshot->code.form].next].name
			       : NULL;
	return usual;
}

static const struct pane behaviour = {
	.act = act,
	update,
	draw,
	.label = label,
	(const enum action[]){ ACTION_ENTER, ACTION_BACK, ACTION_COSTLIEST, ACTION_NEXT_VIEW,
			       ACTION_RELATIVES, ACTION_NONE },
};

const struct table code_table = {
	VIEW_ANNOTATION,
	{ { "SHARE", 6, column_share, .style = STYLE_HOT } },
	"CODE",
	draw_code,
	.is_flat = true,
	.open_depth = UINT32_MAX,
	.behaviour = &behaviour,
};
