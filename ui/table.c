#include "ui/table.h"

#include "model/summary.h"

/* Columns of a name that indentation may not take. */
enum {
	SHORTEST_NAME = 20,
	WIDE_SCREEN = 120,
	WIDER_TEXT = 10
};

struct page page_create(const struct table *table)
{
	return (struct page){ table, .list = { .open_depth = table->open_depth,
					       .follows_end = table->follows_end } };
}

const struct tree *page_tree(const struct page *page, const struct engine_view *view)
{
	return &view->snapshot->views[page->table->view];
}

static bool is_listed(const char *list, const char *separator, const char *name)
{
	text_list names = { 0 };

	text_list_split(&names, list, separator);

	bool found = text_list_has(&names, name);
	text_list_free(&names);
	return found;
}

bool function_is_traced(const struct engine_view *view, const struct function *function)
{
	return function->image->kind == IMAGE_KERNEL &&
	       is_listed(view->settings[SETTING_ROOTS], " ", function->name);
}

bool function_is_probed(const struct engine_view *view, const struct function *function)
{
	char *spec = xasprintf("%s:%s", function->image->name, function->name);
	bool probed = is_listed(view->settings[SETTING_PROBE], "\n", spec);

	free(spec);
	return probed;
}

void table_draw_name(struct line *line, const struct row *row)
{
	const struct function *function = row->node->function;
	bool is_kernel = row->node->image && row->node->image->kind == IMAGE_KERNEL;

	line_put(line,
		 !function						  ? STYLE_PLAIN
		 : function->flags & (FUNCTION_UNNAMED | FUNCTION_MARKER) ? STYLE_DIM
		 : is_kernel						  ? STYLE_KERNEL
									  : STYLE_PLAIN,
		 row->node->label);
	line_put(line, STYLE_DIM, summary_inline_mark(function));
	if (function && function_is_traced(row->view, function))
		line_put(line, STYLE_ACCENT, "  [traced]");
	if (function && function_is_probed(row->view, function))
		line_put(line, STYLE_ACCENT, "  [probed]");
}

struct figure column_self(const struct row *row)
{
	return units_share(row->node->self, row->snapshot->samples);
}

struct figure column_total(const struct row *row)
{
	return units_share(row->node->total, row->snapshot->samples);
}

/* Each row is scaled to its own peak. */
struct figure column_trend(const struct row *row)
{
	const float *trend = row->node->trend;
	struct figure bars = { "" };
	size_t length = 0;
	float peak = 0;

	for (size_t i = 0; trend && i < WINDOW_SECONDS; i++)
		peak = MAX(peak, trend[i]);
	for (size_t i = 0; trend && i < WINDOW_SECONDS; i++) {
		const char *bar =
			trend[i] > 0 ? terminal_glyphs()->trend[(size_t)(trend[i] / peak *
									 (TREND_LEVELS - 0.01F))]
				     : " ";

		length +=
			(size_t)snprintf(bars.text + length, sizeof(bars.text) - length, "%s", bar);
	}
	return bars;
}

struct figure column_calls(const struct row *row)
{
	return summary_calls(row->node);
}

struct figure column_rate(const struct row *row)
{
	return summary_rate(row->node);
}

const char *column_image(const struct row *row)
{
	return row->node->image ? row->node->image->name : "";
}

/* The titles, if there is no row. */
static void draw_columns(struct line *line, const struct table *table, const struct row *row,
			 int screen_width)
{
	for (const struct column *column = table->columns; column->title; column++) {
		int width = column->width - (column->text && column->width < -WIDER_TEXT &&
							     screen_width >= WIDE_SCREEN
						     ? WIDER_TEXT
						     : 0);
		struct figure figure =
			row && column->figure ? column->figure(row) : (struct figure){ "" };

		if (screen_width < column->narrowest_screen)
			continue;
		line_put(line, STYLE_PLAIN, column->width < -1 ? "  " : " ");
		line_field(line, row ? column->style : STYLE_DIM, width,
			   !row		  ? column->title
			   : column->text ? column->text(row)
					  : figure.text);
	}
	line_put(line, STYLE_PLAIN, "  ");
}

/* `hidden_levels` are left out of the indentation, so that a deep tree slides to the left. */
static void draw_fold(struct line *line, const struct page *page, const struct tree_node *node,
		      int hidden_levels)
{
	const struct glyphs *glyphs = terminal_glyphs();
	int level = MAX((int)node->depth - 1 - hidden_levels, 0);

	line_fill(line, STYLE_PLAIN, " ", MIN(line->x + 2 * level, line->end - SHORTEST_NAME / 2));
	line_print(line, STYLE_DIM, "%s ",
		   !node->first_child			      ? " "
		   : tree_list_is_unfolded(&page->list, node) ? glyphs->unfolded
							      : glyphs->folded);
}

void page_draw(struct page *page, const struct engine_view *view, struct area area, bool has_focus,
	       const char *search)
{
	const struct table *table = page->table;
	struct row row = { view, view->snapshot, .tree = page_tree(page, view) };
	const struct tree_node *selected = tree_list_selected(&page->list, row.tree);
	struct line titles = line_in(area, 0);

	draw_columns(&titles, table, NULL, area.width);

	int hidden_levels = selected
				    ? MAX((int)selected->depth -
						  MAX(area.width - titles.x - SHORTEST_NAME, 2) / 2,
					  0)
				    : 0;
	line_put(&titles, STYLE_DIM, table->name_title);
	page->area = (struct area){ area.top + 1, MAX(area.height - 1, 0), area.width };
	tree_list_scroll(&page->list, (size_t)page->area.height);
	for (size_t i = page->list.top;
	     i < MIN(page->list.rows.count, page->list.top + (size_t)page->area.height); i++) {
		struct line line = line_in(page->area, (int)(i - page->list.top));

		row.node = tree_at(row.tree, page->list.rows.items[i]);
		line.is_selected = has_focus && row.node == selected;
		draw_columns(&line, table, &row, area.width);
		if (!table->is_flat)
			draw_fold(&line, page, row.node, hidden_levels);
		(table->draw_name ? table->draw_name : table_draw_name)(&line, &row);
		if (search && node_matches(row.node, search))
			line_put(&line, STYLE_ACCENT, " *");
		line_fill(&line, STYLE_PLAIN, " ", line.is_selected ? line.end : 0);
	}
}
