/* functop's messages, and the output of the command that it runs. */
#include "ui/state.h"

FIGURE_CELL(column_time, units_seconds(row->node->time, 1))

static void draw_message(struct line *line, const struct row *row)
{
	enum message_level level = row->node->level;

	if (level != MESSAGE_OUTPUT)
		line_put(line, STYLE_DIM, "functop: ");
	line_put(line,
		 level == MESSAGE_PROBLEM ? STYLE_WARNING
		 : level == MESSAGE_DEBUG ? STYLE_DIM
					  : STYLE_PLAIN,
		 row->node->label);
}

static const struct table log_table = {
	VIEW_LOG,	 { { "TIME", 7, column_time, .style = STYLE_DIM } },
	"MESSAGE",	 draw_message,
	.is_flat = true, .follows_end = true
};

static struct page *page(struct ui *ui)
{
	return ui_page_of(ui, &log_table);
}

static const char *empty_text(UNUSED struct ui *ui)
{
	return "No messages, and no output from a command.";
}

const struct pane log_pane = {
	"Log",
	page,
	NULL,
	empty_text,
	.footer = (const enum action[]){ ACTION_BACK, ACTION_SEARCH, ACTION_FILTER, ACTION_NONE },
};
