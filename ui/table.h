/* Draws a tree_list as columns of figures, followed by each row's indented name. */
#pragma once

#include "engine/engine.h"
#include "present/diff_columns.h"
#include "present/summary.h"
#include "ui/line.h"
#include "ui/tree_list.h"

struct row {
	const struct engine_view *view;
	const struct snapshot *snapshot;
	const struct tree *tree;
	const struct tree_node *node;
};

/* Has `figure`, `text` or `diff`. */
struct column {
	const char *title;
	int width; /* negative: on the left */
	struct figure (*figure)(const struct row *row);
	const char *(*text)(const struct row *row);
	enum style style;
	int narrowest_screen;	 /* it is left out on a narrower one */
	uint32_t needed_measure; /* it is left out unless some probe has this */
	/* These take their titles from the profile's unit, and are left out if it has none. */
	bool is_amount, is_weighed_calls;
	bool is_for_user_graph, is_for_holdings;
	struct diff_column diff;
};

struct table {
	enum view view;
	struct column columns[14];
	const char *name_title;
	void (*draw_name)(struct line *line, const struct row *row); /* NULL: table_draw_name */
	const char *title; /* in place of what its pane would say there; may be NULL */
	bool is_flat;
	uint32_t open_depth;
	bool follows_end;
	const struct pane *behaviour; /* NULL: its pane's */
};

/* A table, and where the user is in it. */
struct page {
	const struct table *table;
	struct tree_list list;
	struct area area; /* of its rows, when it was last drawn */
};

struct page page_create(const struct table *table);
const struct tree *page_tree(const struct page *page, const struct engine_view *view);
void page_draw(struct page *page, const struct engine_view *view, struct area area, bool has_focus,
	       const char *search);

/* Names in Java start alike, so one that does not fit with its mark loses its first parts. */
const char *node_label_within(const struct tree_node *node, int width);
/* The label, and whether the function is inlined, traced or probed. */
void table_draw_name(struct line *line, const struct row *row);
bool function_is_traced(const struct engine_view *view, const struct function *function);
/* The spec of its probe, or NULL. The caller frees it. */
const char *function_probe(const struct engine_view *view, const struct function *function);

/* These define what a column shows, by an expression in `row`. */
#define FIGURE_CELL(name, value)                                                                   \
	static inline struct figure name(const struct row *row)                                    \
	{                                                                                          \
		return value;                                                                      \
	}
#define TEXT_CELL(name, value)                                                                     \
	static inline const char *name(const struct row *row)                                      \
	{                                                                                          \
		return value;                                                                      \
	}
#define BLANK ((struct figure){ "" })

/* Columns that many tables have. */
struct figure column_trend(const struct row *row);
FIGURE_CELL(column_self, units_share(row->node->self, row->snapshot->samples))
FIGURE_CELL(column_total, units_share(row->node->total, row->snapshot->samples))
FIGURE_CELL(column_amount, summary_amount(row->snapshot, row->node->total))
FIGURE_CELL(column_weighed_calls, summary_weighed_calls(row->snapshot, row->node->calls))
FIGURE_CELL(column_growth, summary_growth(row->snapshot, row->node->rate))
FIGURE_CELL(column_calls, summary_calls(row->node))
FIGURE_CELL(column_rate, summary_rate(row->node))
TEXT_CELL(column_image, row->node->image ? row->node->image->name : "")

#define COLUMN(...)                                                                                \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}
#define SELF_COLUMN COLUMN("SELF", 6, .figure = column_self)
#define TOTAL_COLUMN COLUMN("TOTAL", 6, .figure = column_total)
#define TREND_COLUMN                                                                               \
	COLUMN("TREND", -WINDOW_SECONDS, column_trend, NULL, STYLE_HOT, .narrowest_screen = 60)
#define IMAGE_COLUMN(screen)                                                                       \
	COLUMN("IMAGE", -16, NULL, column_image, STYLE_DIM, .narrowest_screen = (screen))
/* The row's total in the profile's unit. */
#define WEIGHT_COLUMNS                                                                             \
	COLUMN("", 12, column_amount, .is_amount = true),                                          \
		COLUMN("", 12, column_weighed_calls, .is_weighed_calls = true),                    \
		COLUMN("GROWTH/s", 11, column_growth, .is_for_holdings = true)
