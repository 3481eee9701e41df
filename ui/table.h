/* Draws a tree_list as columns of figures, followed by each row's indented name. */
#pragma once

#include "base/clock.h"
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
	bool is_expanded;
};

/* Has `figure`, `text` or `diff`. */
struct column {
	const char *title;
	/* A figure has at least so much room, and a text at most. Negative: on the left. */
	int width;
	struct figure (*figure)(const struct row *row);
	const char *(*text)(const struct row *row);
	enum style style;
	int narrowest_screen; /* it is left out on a narrower one */
	int gives_way;	      /* while names lack room, the column with the highest is left out */
	uint32_t needed_measure; /* it is left out unless some probe has this */
	/* These take their titles from the profile's unit, and are left out if it has none. */
	bool is_amount, is_weighed_calls;
	bool is_for_user_graph, is_for_holdings, is_for_cpu_time;
	bool hides_if_blank;
	bool names_row; /* so it stays when two times are compared */
	struct diff_column diff;
};

enum {
	MOST_COLUMNS = 16
};

struct table {
	enum view view;
	struct column columns[MOST_COLUMNS];
	const char *name_title;
	void (*draw_name)(struct line *line, const struct row *row); /* NULL: table_draw_name */
	const char *title; /* in place of what its pane would say there; may be NULL */
	bool is_flat;
	uint32_t open_depth;
	bool follows_end;
	const struct pane *behaviour; /* NULL: its pane's */
	const enum action *footer;    /* likewise */
	int name_room;		      /* for which columns give way */
};

/* A table, and where the user is in it. */
struct page {
	const struct table *table;
	struct tree_list list;
	struct area area; /* of its rows, when it was last drawn */
	/* The columns only widen, so that they hold still. One that is left out has no width. */
	const char *titles[MOST_COLUMNS];
	int widest[MOST_COLUMNS], widths[MOST_COLUMNS];
};

struct page page_create(const struct table *table);
const struct tree *page_tree(const struct page *page, const struct engine_view *view);
void page_draw(struct page *page, const struct engine_view *view, struct area area, bool has_focus,
	       const char *search);

/* Names in Java and C++ start alike, as do addresses and waits. One that does not fit loses its
 * start. */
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
FIGURE_CELL(column_cpu_percent, summary_cpu(row->snapshot, row->node->self))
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
#define CPU_COLUMN                                                                                 \
	COLUMN("CPU%", 5, column_cpu_percent, .style = STYLE_STRONG, .is_for_cpu_time = true)
#define SELF_COLUMN COLUMN("SELF", 6, .figure = column_self)
#define TOTAL_COLUMN COLUMN("TOTAL", 6, .figure = column_total)
#define TREND_COLUMN                                                                               \
	COLUMN("TREND", -WINDOW_SECONDS, column_trend, NULL, STYLE_HOT, .narrowest_screen = 60)
#define IMAGE_COLUMN(screen)                                                                       \
	COLUMN("IMAGE", -16, NULL, column_image, STYLE_DIM, .narrowest_screen = (screen))
/* The row's total in the profile's unit. */
#define WEIGHT_COLUMNS                                                                             \
	COLUMN("", 9, column_amount, .is_amount = true),                                           \
		COLUMN("", 9, column_weighed_calls, .is_weighed_calls = true),                     \
		COLUMN("GROWTH/s", 11, column_growth, .is_for_holdings = true)

/* How many calls took longer than each of the first markers stands for. */
#define OVER_CELLS(timing)                                                                         \
	FIGURE_CELL(column_over_10us, calls_over(timing, 10 * MICROSECOND))                        \
	FIGURE_CELL(column_over_100us, calls_over(timing, 100 * MICROSECOND))                      \
	FIGURE_CELL(column_over_1ms, calls_over(timing, MILLISECOND))

/* `timing` may be NULL. */
static inline struct figure calls_over(const struct timing *timing, uint64_t duration)
{
	return timing ? summary_calls_over(timing, duration) : BLANK;
}
