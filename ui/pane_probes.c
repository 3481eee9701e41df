/* Each probe with its stacks. A stack unfolds into its frames. */
#include "model/summary.h"
#include "ui/state.h"

enum {
	PROBE_DEPTH = 1,
	STACK_DEPTH,
	FRAME_DEPTH
};

static struct figure column_share(const struct row *row)
{
	return row->node->depth == STACK_DEPTH
		       ? units_share(row->node->calls, tree_at(row->tree, row->node->parent)->calls)
		       : (struct figure){ "" };
}

static struct figure column_probe_rate(const struct row *row)
{
	return row->node->depth < FRAME_DEPTH ? column_rate(row) : (struct figure){ "" };
}

static struct figure column_probe_calls(const struct row *row)
{
	return row->node->depth < FRAME_DEPTH ? column_calls(row) : (struct figure){ "" };
}

static void draw_name(struct line *line, const struct row *row)
{
	const struct tree_node *node = row->node;

	if (node->depth != STACK_DEPTH) {
		line_put(line, node->depth == PROBE_DEPTH ? STYLE_STRONG : STYLE_PLAIN,
			 node->label);
		line_print(line, STYLE_DIM, "%s  %s", summary_inline_mark(node->function),
			   node->image->name);
		if (node->depth == PROBE_DEPTH && *node->probe->note)
			line_print(line, STYLE_WARNING, "  %s", node->probe->note);
		return;
	}
	for (uint32_t frame = node->first_child; frame;
	     frame = tree_at(row->tree, frame)->next_sibling) {
		if (frame != node->first_child)
			line_print(line, STYLE_DIM, " %s ", terminal_glyphs()->called_by);
		line_put(line, STYLE_PLAIN, tree_at(row->tree, frame)->label);
		line_put(line, STYLE_DIM, summary_inline_mark(tree_at(row->tree, frame)->function));
	}
}

static const struct table probes_table = {
	VIEW_PROBES,
	{ { "SHARE", 6, .figure = column_share },
	  { "CALLS/s", 9, .figure = column_probe_rate },
	  { "CALLS", 12, .figure = column_probe_calls } },
	"FUNCTION AND CALLERS",
	draw_name,
	.open_depth = PROBE_DEPTH,
};

static void init(struct ui *ui)
{
	ui->pages[VIEW_PROBES] = page_create(&probes_table);
}

static struct page *page(struct ui *ui)
{
	return &ui->pages[VIEW_PROBES];
}

static const char *empty_text(struct ui *ui)
{
	const char *problem = ui_status(ui, SOURCE_PROBES)->problem;

	if (*problem)
		return problem;
	return ui->view->is_live
		       ? "Press b on a user function to count its calls exactly, stack by stack."
		       : "This recording has no probes. Record one with --probe FUNCTION.";
}

static const char *idle_hint(struct ui *ui)
{
	const struct status *status = ui_status(ui, SOURCE_PROBES);

	if (ui->view->snapshot->probe_count || status->state == STATE_FAILED)
		return NULL;
	return *status->problem	   ? status->problem
	       : ui->view->is_live ? "b on a user function counts its calls by stack"
				   : "not recorded";
}

const struct pane probes_pane = {
	"Probes",
	init,
	page,
	NULL,
	empty_text,
	idle_hint,
	.footer = (const enum action[]){ ACTION_UNFOLD, ACTION_FOLD, ACTION_PROBE, ACTION_EXCLUDE,
					 ACTION_ENTER, ACTION_ANNOTATE, ACTION_FREEZE,
					 ACTION_FILTER, ACTION_NEXT_PANE, ACTION_NONE },
};
