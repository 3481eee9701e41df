#include "ui/table.h"

#include "present/probe_figures.h"
#include "present/weight.h"

#define WAITING_FOR "[waiting for "

/* Columns of a name that indentation may not take. */
enum {
	SHORTEST_NAME = 20,
	WIDE_SCREEN = 120,
	WIDER_TEXT = 10,
	NAME_MARGIN = 2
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

bool function_is_traced(const struct engine_view *view, const struct function *function)
{
	if (function->image->kind == IMAGE_KERNEL)
		return text_list_has(&view->settings.values[SETTING_ROOTS].items, function->name);

	char *title = xasprintf("%s:%s", function->image->name, function->name);
	bool is_root = text_list_has(&view->settings.values[SETTING_USER_ROOT].items, title);
	free(title);
	return is_root;
}

const char *function_probe(const struct engine_view *view, const struct function *function)
{
	char *title = xasprintf("%s:%s", function->image->name, function->name);
	const char *spec = NULL;

	vec_foreach(probe, &view->settings.probes)
		if (!spec && !strcmp(probe->function, title))
			spec = probe->spec;
	free(title);
	return spec;
}

/* The rest of the name after its next package or namespace; NULL if it has no more of those. */
static const char *without_qualifier(const struct function *function, const char *name)
{
	const char *colons = strstr(name, "::");

	if (function_is_in_script(function))
		return !strcmp(function->image->language, "java") && strchr(name, '.')
			       ? strchr(name, '.') + 1
			       : NULL;
	/* A template's return type goes with the first of them. */
	return colons && (colons < name + strcspn(name, "(<") ||
			  text_starts_with(name, "(anonymous namespace)"))
		       ? colons + strlen("::")
		       : NULL;
}

const char *node_label_within(const struct tree_node *node, int width)
{
	const struct function *function = node->function;
	const char *label = node->label;

	width -= text_columns(summary_inline_mark(function));
	if (!function || text_columns(label) <= width)
		return label;
	if (function->flags & FUNCTION_UNNAMED)
		return strstr(label, "+0x") ?: label;
	if (function->flags & FUNCTION_MARKER)
		return text_starts_with(label, WAITING_FOR) ? label + strlen(WAITING_FOR) : label;
	/* The parameters are the first to go, at the other end. */
	while (function_name_length(label) > width && without_qualifier(function, label))
		label = without_qualifier(function, label);
	return label;
}

void table_draw_name(struct line *line, const struct row *row)
{
	const struct function *function = row->node->function;
	bool is_kernel = row->node->image && row->node->image->kind == IMAGE_KERNEL;

	line_put(line,
		 !function						  ? STYLE_PLAIN
		 : function->flags & (FUNCTION_UNNAMED | FUNCTION_MARKER) ? STYLE_DIM
		 : is_kernel						  ? STYLE_KERNEL
		 : function_is_in_script(function)			  ? STYLE_ACCENT
									  : STYLE_PLAIN,
		 node_label_within(row->node, line->end - line->x));
	line_put(line, STYLE_DIM, summary_inline_mark(function));
	if (function && function_is_traced(row->view, function))
		line_put(line, STYLE_ACCENT, "  [traced]");
	if (function && function_probe(row->view, function))
		line_put(line, STYLE_ACCENT, "  [probed]");
}

/* Each row is scaled to its own peak. */
struct figure column_trend(const struct row *row)
{
	const float *trend = row->node->trend;
	struct figure bars = { "" };
	char *end = bars.text;
	float peak = 0;

	_Static_assert(sizeof(bars.text) > WINDOW_SECONDS * strlen("\u2588"), "all the bars fit");
	for (size_t i = 0; trend && i < WINDOW_SECONDS; i++)
		peak = MAX(peak, trend[i]);
	for (size_t i = 0; trend && i < WINDOW_SECONDS; i++)
		end = stpcpy(end, terminal_level(trend[i], peak));
	return bars;
}

FIGURE_CELL(column_ticks, units_count(row->node->self))

static struct figure column_per_byte(const struct row *row)
{
	struct figure load = { "" };

	if (row->node->function->size)
		snprintf(load.text, sizeof(load.text), "%.4f",
			 units_ratio(row->node->self, row->node->function->size));
	return load;
}

static bool is_measured(const struct column *column, const struct snapshot *snapshot)
{
	return (!column->is_amount || snapshot->unit != UNIT_SAMPLES) &&
	       (!column->is_weighed_calls || snapshot->has_calls) &&
	       !(column->needed_measure & ~snapshot->probe_measures) &&
	       (!column->is_for_user_graph || snapshot->has_user_graph) &&
	       (!column->is_for_cpu_time || snapshot->cpu_of_sample > 0) &&
	       (!column->is_for_holdings || snapshot->has_holdings);
}

static void fit_to_unit(struct column *column, const struct snapshot *snapshot)
{
	const struct unit_names *names = weight_names(snapshot->unit);

	if (column->is_amount) {
		column->title = names->heading;
	} else if (column->is_weighed_calls) {
		column->title = snapshot->has_holdings ? "BLOCKS" : names->calls_heading;
		column->narrowest_screen = snapshot->has_holdings	  ? 110
					   : snapshot->unit == UNIT_BYTES ? 80
									  : 100;
	} else if (snapshot->has_holdings &&
		   (!strcmp(column->title, "TREND") || !strcmp(column->title, "IMAGE"))) {
		/* By their titles, since each file has its own copy of an inline function. */
		column->narrowest_screen = 100;
	}
}

/* A diff and /proc/profile have figures of their own. Returns how many. */
static size_t put_own_columns(struct column *columns, const struct snapshot *snapshot,
			      enum view view)
{
	static const struct column proc_profile[] = { { "TICKS", 10, .figure = column_ticks },
						      SELF_COLUMN,
						      { "PER BYTE", 9,
							.figure = column_per_byte } };
	size_t count = 0;

	if (snapshot->before && VIEW_BIT(view) & DIFF_VIEWS) {
		struct diff_columns diff = diff_columns_of(snapshot, view);

		for (const struct diff_column *each = diff.items; each->title; each++)
			columns[count++] =
				(struct column){ each->title, each->width,
						 .style = each->cell == CELL_CHANGE ? STYLE_STRONG
										    : STYLE_PLAIN,
						 each->narrowest_screen, .diff = *each };
	} else if (snapshot->is_proc_profile && view == VIEW_SYMBOLS) {
		memcpy(columns, proc_profile, sizeof(proc_profile));
		count = ARRAY_SIZE(proc_profile);
	}
	return count;
}

static struct table fit_table(const struct table *table, const struct engine_view *view)
{
	const struct snapshot *snapshot = view->snapshot;
	struct table fitted = *table;

	memset(fitted.columns, 0, sizeof(fitted.columns));

	size_t own = put_own_columns(fitted.columns, snapshot, table->view), count = own;
	for (const struct column *column = table->columns;
	     column->title && count + 1 < ARRAY_SIZE(fitted.columns); column++) {
		bool stays_in_diff =
			snapshot->before && ((column->names_row && snapshot->query.compared_to) ||
					     (column->text && *column->title));

		/* Without times there is no trend. */
		if (column->figure == column_trend
			    ? snapshot->before || (view->feed == FEED_FILE && !view->timeline.end)
			    : (own && !stays_in_diff) || !is_measured(column, snapshot))
			continue;
		fitted.columns[count] = *column;
		fit_to_unit(&fitted.columns[count], snapshot);
		/* A waker's name is long. */
		if (table->view == VIEW_RELATIVES && snapshot->unit == UNIT_NS && column->text)
			fitted.columns[count].narrowest_screen = 100;
		count++;
	}
	return fitted;
}

static bool is_frame_of_waker(const struct table *table, const struct tree_node *node)
{
	return table->view == VIEW_RELATIVES && node->slow && node->slow->kind == SLOW_ROW_FRAME;
}

static struct figure figure_in(const struct table *table, const struct column *column,
			       const struct row *row)
{
	if (column->diff.title)
		return diff_column_figure(&column->diff, row->snapshot, table->view, row->node);
	return column->figure && !is_frame_of_waker(table, row->node) ? column->figure(row) : BLANK;
}

static int margin_of(const struct column *column)
{
	return column->width < -1 ? 2 : 1;
}

/* For the rows that are in view. */
static void measure_columns(struct page *page, const struct table *table, struct row row,
			    size_t end)
{
	for (size_t i = 0; i < MOST_COLUMNS; i++) {
		const struct column *column = &table->columns[i];

		page->widest[i] = page->titles[i] == column->title ? page->widest[i] : 0;
		page->titles[i] = column->title;
		for (size_t place = page->list.top; column->title && place < end; place++) {
			row.node = tree_at(row.tree, page->list.rows.items[place]);

			int width = column->text
					    ? text_columns(column->text(&row))
					    : text_columns(figure_in(table, column, &row).text);
			page->widest[i] = MAX(page->widest[i], width);
		}
	}
}

static int wanted_width(const struct column *column, int widest, int screen_width)
{
	int width = abs(column->width);

	if (!column->title || screen_width < column->narrowest_screen ||
	    (column->hides_if_blank && !widest))
		return 0;
	if (!column->text || width <= WIDER_TEXT)
		return MAX(MAX(width, text_columns(column->title)), column->text ? 0 : widest);
	return MIN(MAX(widest, text_columns(column->title)),
		   width + (screen_width >= WIDE_SCREEN ? WIDER_TEXT : 0));
}

static void choose_widths(struct page *page, const struct table *table, int screen_width)
{
	int room = screen_width - NAME_MARGIN;

	for (size_t i = 0; i < MOST_COLUMNS; i++) {
		page->widths[i] = wanted_width(&table->columns[i], page->widest[i], screen_width);
		room -= page->widths[i] ? page->widths[i] + margin_of(&table->columns[i]) : 0;
	}
	for (int rank = MOST_COLUMNS; rank; rank--) {
		for (size_t i = 0; i < MOST_COLUMNS && room < table->name_room; i++) {
			if (table->columns[i].gives_way != rank || !page->widths[i])
				continue;
			room += page->widths[i] + margin_of(&table->columns[i]);
			page->widths[i] = 0;
		}
	}
}

/* The titles, if there is no row. */
static void draw_columns(struct line *line, const struct page *page, const struct table *table,
			 const struct row *row)
{
	for (size_t i = 0; i < MOST_COLUMNS; i++) {
		const struct column *column = &table->columns[i];

		if (!page->widths[i])
			continue;

		struct figure figure = row ? figure_in(table, column, row) : BLANK;
		line_fill(line, STYLE_PLAIN, " ", line->x + margin_of(column));
		line_field(line, row ? column->style : STYLE_DIM,
			   column->width < 0 ? -page->widths[i] : page->widths[i],
			   !row		  ? column->title
			   : column->text ? column->text(row)
					  : figure.text);
	}
	line_fill(line, STYLE_PLAIN, " ", line->x + NAME_MARGIN);
}

/* `hidden_levels` are left out of the indentation, so that a deep tree slides to the left. */
static void draw_expander(struct line *line, const struct page *page, const struct tree_node *node,
			  int hidden_levels)
{
	const struct glyphs *glyphs = terminal_glyphs();
	int level = MAX((int)node->depth - 1 - hidden_levels, 0);

	line_fill(line, STYLE_PLAIN, " ", MIN(line->x + 2 * level, line->end - SHORTEST_NAME / 2));
	line_print(line, STYLE_DIM, "%s ",
		   !node->first_child && !(node->flags & COUNT_UNOPENED) ? " "
		   : tree_list_is_expanded(&page->list, node)		 ? glyphs->expanded
									 : glyphs->collapsed);
}

void page_draw(struct page *page, const struct engine_view *view, struct area area, bool has_focus,
	       const char *search)
{
	const struct table fitted = fit_table(page->table, view), *table = &fitted;
	struct row row = { view, view->snapshot, .tree = page_tree(page, view) };
	const struct tree_node *selected = tree_list_selected(&page->list, row.tree);
	struct line titles = line_in(area, 0);

	page->area = (struct area){ area.top + 1, MAX(area.height - 1, 0), area.width };
	tree_list_scroll(&page->list, (size_t)page->area.height);

	size_t end = MIN(page->list.rows.count, page->list.top + (size_t)page->area.height);
	measure_columns(page, table, row, end);
	choose_widths(page, table, area.width);
	draw_columns(&titles, page, table, NULL);

	int hidden_levels = selected
				    ? MAX((int)selected->depth -
						  MAX(area.width - titles.x - SHORTEST_NAME, 2) / 2,
					  0)
				    : 0;
	line_put(&titles, STYLE_DIM, table->name_title);
	if (!page->list.rows.count && page->list.filter)
		area_paragraph(page->area, STYLE_PLAIN,
			       "No row matches the filter. Esc clears it.");
	for (size_t i = page->list.top; i < end; i++) {
		struct line line = line_in(page->area, (int)(i - page->list.top));

		row.node = tree_at(row.tree, page->list.rows.items[i]);
		row.is_expanded = tree_list_is_expanded(&page->list, row.node);
		line.is_selected = has_focus && i == page->list.cursor;
		draw_columns(&line, page, table, &row);
		if (!table->is_flat)
			draw_expander(&line, page, row.node, hidden_levels);
		(table->draw_name ? table->draw_name : table_draw_name)(&line, &row);
		if (search && node_matches(row.node, search))
			line_put(&line, STYLE_ACCENT, "  <");
		line_fill(&line, STYLE_PLAIN, " ", line.is_selected ? line.end : 0);
	}
}
