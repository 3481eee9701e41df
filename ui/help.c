#include "ui/help.h"

#include "present/facts.h"
#include "ui/footer.h"
#include "ui/legend.h"

enum {
	TERM_WIDTH = 12,
	WIDEST_TEXT = 120
};

/* The text goes down from `row`, which is negative while it is above the part that shows. */
struct pen {
	struct area area;
	int row;
};

static void write_text(struct pen *pen, int column, enum style style, const char *text)
{
	pen->row += area_paragraph_at(pen->area, pen->row, column, style, text);
}

static void write_heading(struct pen *pen, const char *text)
{
	pen->row++;
	write_text(pen, 0, STYLE_STRONG, text);
}

static void write_term(struct pen *pen, struct term term)
{
	struct line line = line_in(pen->area, pen->row);

	line_put(&line, STYLE_PLAIN, " ");
	line_field(&line, STYLE_ACCENT, TERM_WIDTH, term.name);
	write_text(pen, TERM_WIDTH + 2, STYLE_PLAIN, term.meaning);
}

/* Frees them. */
static void write_terms(struct pen *pen, term_vec terms)
{
	vec_foreach(term, &terms)
		write_term(pen, *term);
	vec_free(&terms);
}

/* In full, since the header and the panes cut them short when there are many. */
static void write_warnings(struct pen *pen, const struct ui *ui)
{
	fact_vec facts = facts_of(ui->view->snapshot);

	vec_foreach(fact, &facts)
		write_text(pen, 0, fact->is_warning ? STYLE_WARNING : STYLE_PLAIN, fact->text);
	for (enum source source = 0; source < SOURCE_COUNT; source++)
		write_text(pen, 0, STYLE_WARNING, ui_status(ui, source)->problem);
	facts_free(&facts);
}

static void write_all(struct pen *pen, struct ui *ui)
{
	char *title = xasprintf("The %s pane", panes[ui->focus]->name);
	hint_vec hints = footer_hints(ui);

	write_text(pen, 0, STYLE_STRONG, title);
	write_text(pen, 0, STYLE_PLAIN, legend_of_page(ui));
	write_terms(pen, legend_terms(ui));
	write_heading(pen, "Keys for the selected row");
	vec_foreach(hint, &hints)
		write_term(pen, (struct term){ action_entry(hint->action)->key_names,
					       action_entry(hint->action)->help });
	write_heading(pen, "The words at the top");
	write_terms(pen, legend_of_header());
	write_heading(pen, "All that is at the top just now, and all notes");
	write_warnings(pen, ui);
	for (const struct action_entry *entry = action_entries;
	     entry < action_entries + action_entry_count; entry++) {
		if (entry->group)
			write_heading(pen, entry->group);
		else
			write_term(pen, (struct term){ entry->key_names, entry->help });
	}
	vec_free(&hints);
	free(title);
}

void help_draw(struct ui *ui, struct area area, struct line last)
{
	struct pen measure = { .area.width = MIN(area.width, WIDEST_TEXT) };

	write_all(&measure, ui);
	ui->help_top = MAX(MIN(ui->help_top, measure.row - area.height), 0);
	area.width = measure.area.width;
	write_all(&(struct pen){ area, -ui->help_top }, ui);
	line_print(&last, STYLE_ACCENT, " %sAny other key closes the help.",
		   ui->help_top + area.height < measure.row ? "Down and PgDn show more. "
							    : "Up and PgUp go back. ");
}
