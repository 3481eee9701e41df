#include "ui/header.h"

#include "present/facts.h"

#define MORE_MARK " ? shows more"

enum {
	GAP = 3,
	MOST_HEADER_ROWS = 6,
	MOST_TRIGGER_ROWS = 2,
	SCREEN_FOR_ONE_ROW = 120
};

/* They flow from `line` over as many rows as they need. Frees them, and returns how many. */
static int draw_facts(fact_vec facts, struct area area, struct line line)
{
	int row = 0;

	vec_foreach(fact, &facts) {
		if (fact->is_minor && area.width < SCREEN_FOR_ONE_ROW)
			continue;
		if (line.x &&
		    (fact->starts_line || line.x + GAP + text_columns(fact->text) > area.width))
			line = line_in(area, ++row);
		line_print(&line, fact->is_warning ? STYLE_WARNING : STYLE_PLAIN, "%*s%s",
			   line.x ? GAP : 1, "", fact->text);
	}
	row += facts.count > 0;
	facts_free(&facts);
	if (row > area.height && area.width > 2 * (int)strlen(MORE_MARK)) {
		line = line_in(area, area.height - 1);
		line.x = area.width - text_columns(terminal_glyphs()->ellipsis) -
			 (int)strlen(MORE_MARK);
		line_print(&line, STYLE_WARNING, "%s" MORE_MARK, terminal_glyphs()->ellipsis);
	}
	return MIN(row, area.height);
}

/* A trigger has rows of its own, so that no warning crowds it out. */
int header_draw(const struct ui *ui, struct area screen)
{
	struct area area = { 0, MIN(MOST_HEADER_ROWS, screen.height / 4), screen.width };
	struct line line = line_in(area, 0);
	fact_vec trigger = { 0 };

	line_put(&line, STYLE_ACCENT, " functop");
	if (ui->view->feed == FEED_STREAM)
		line_put(&line, STYLE_ACCENT, "  STREAM");
	if (ui->query.frozen)
		line_put(&line, STYLE_WARNING, "  FROZEN");

	int rows = draw_facts(facts_of(ui->view->snapshot), area, line);
	/* Narrow screens get a second row from the start, so that nothing jumps when it fills. */
	rows = MIN(MAX(rows, screen.width < SCREEN_FOR_ONE_ROW ? 2 : 1), area.height);
	area = (struct area){ rows, MIN(MOST_TRIGGER_ROWS, screen.height / 8), screen.width };
	facts_add_trigger(&trigger, ui->view->snapshot);
	return rows + draw_facts(trigger, area, line_in(area, 0));
}
