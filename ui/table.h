/* Draws a tree_list as columns of figures, followed by each row's indented name. */
#pragma once

#include "base/units.h"
#include "engine/engine.h"
#include "ui/line.h"
#include "ui/tree_list.h"

struct row {
	const struct engine_view *view;
	const struct snapshot *snapshot;
	const struct tree *tree;
	const struct tree_node *node;
};

/* Has `figure` or `text`. */
struct column {
	const char *title;
	int width; /* negative: on the left */
	struct figure (*figure)(const struct row *row);
	const char *(*text)(const struct row *row);
	enum style style;
	int narrowest_screen;	      /* it is left out on a narrower one */
	uint32_t needed_measure;      /* it is left out unless some probe has this */
	enum weight_unit needed_unit; /* it is left out in any other, unless this is samples */
	bool is_for_user_graph;
};

struct table {
	enum view view;
	struct column columns[12];
	const char *name_title;
	void (*draw_name)(struct line *line, const struct row *row); /* NULL: table_draw_name */
	bool is_flat;
	uint32_t open_depth;
	bool follows_end;
	const struct page_behaviour *behaviour; /* NULL: its pane's */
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

/* The label, and whether the function is inlined, traced or probed. */
void table_draw_name(struct line *line, const struct row *row);
bool function_is_traced(const struct engine_view *view, const struct function *function);
/* The spec of its probe, or NULL. The caller frees it. */
const char *function_probe(const struct engine_view *view, const struct function *function);

/* Columns that many tables have. */
struct figure column_self(const struct row *row);
struct figure column_total(const struct row *row);
struct figure column_amount(const struct row *row);
struct figure column_weighed_calls(const struct row *row);
struct figure column_trend(const struct row *row);
struct figure column_calls(const struct row *row);
struct figure column_rate(const struct row *row);
const char *column_image(const struct row *row);

#define SELF_COLUMN                                                                                \
	{                                                                                          \
		"SELF", 6, .figure = column_self                                                   \
	}
#define TOTAL_COLUMN                                                                               \
	{                                                                                          \
		"TOTAL", 6, .figure = column_total                                                 \
	}
#define WEIGHT_COLUMN(title, unit, function, screen)                                               \
	{                                                                                          \
		title, 10, function, .narrowest_screen = (screen), .needed_unit = (unit)           \
	}
/* The row's total in the profile's unit. */
#define WEIGHT_COLUMNS                                                                             \
	WEIGHT_COLUMN("HITS", UNIT_HITS, column_amount, 0),                                        \
		WEIGHT_COLUMN("TIME", UNIT_NS, column_amount, 0),                                  \
		WEIGHT_COLUMN("WAITS", UNIT_NS, column_weighed_calls, 100),                        \
		WEIGHT_COLUMN("BYTES", UNIT_BYTES, column_amount, 0),                              \
		WEIGHT_COLUMN("CALLS", UNIT_BYTES, column_weighed_calls, 80)
#define TREND_COLUMN                                                                               \
	{                                                                                          \
		"TREND", -WINDOW_SECONDS, column_trend, NULL, STYLE_HOT, .narrowest_screen = 60    \
	}
#define IMAGE_COLUMN                                                                               \
	{                                                                                          \
		"IMAGE", -16, NULL, column_image, STYLE_DIM, .narrowest_screen = 50                \
	}
