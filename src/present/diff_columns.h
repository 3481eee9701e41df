/* The figures of a diff, as the screen and the text reports show them. */
#pragma once

#include "model/change.h"

enum diff_cell {
	CELL_BEFORE,
	CELL_AFTER,
	CELL_CHANGE,
};

struct diff_column {
	const char *title; /* NULL after the last */
	int width;
	int narrowest_screen; /* it is left out on a narrower one */
	enum diff_cell cell;
	enum row_figure figure;
	bool is_share; /* though there are rates */
	bool is_sum;   /* of a probe, in place of the figure */
};

struct diff_columns {
	struct diff_column items[12];
};

struct diff_columns diff_columns_of(const struct snapshot *snapshot, enum view view);
struct figure diff_column_figure(const struct diff_column *column, const struct snapshot *snapshot,
				 enum view view, const struct tree_node *node);
/* One side, or the difference, of what change_of_row() gives for that figure of the view. */
struct figure diff_figure(const struct snapshot *snapshot, enum view view, enum row_figure figure,
			  struct change change, enum diff_cell cell);
/* "was 12.0%, now 30.0%: +18.0%". The caller frees it. */
NEVER_NULL char *diff_phrase(const struct snapshot *snapshot, enum view view,
			     enum row_figure figure, struct change change);
