/* In a diff: how a row has changed. */
#pragma once

#include "model/snapshot.h"

/* Which of a row's figures is compared. */
enum row_figure {
	ROW_SELF,
	ROW_TOTAL, /* in the graph, that is time */
	ROW_CALLS,
	ROW_AVERAGE, /* time of a call */
};

struct change {
	double before, after;
	bool is_noise; /* chance alone gives one this large more than one time in twenty */
};

/* Whether both profiles say how long they lasted, and their amounts mean the same. */
bool change_has_rates(const struct snapshot *snapshot, enum view view);
/* Without rates, only amounts such as the bytes that are held mean something by themselves. */
bool change_has_only_shares(const struct snapshot *snapshot, enum view view);
/* Of an amount of samples as a share of all, from 0 to 1. */
struct change change_of_share(const struct snapshot *snapshot, uint64_t before, uint64_t after);
/*
 * Of any amount in a view. If there are rates it is that a second, and samples are in what they
 * stand for: nanoseconds or events. Otherwise it is a share, or stays as it is.
 */
struct change change_of_amounts(const struct snapshot *snapshot, enum view view, uint64_t before,
				uint64_t after);
/* The same for a row. An average is never a rate. */
struct change change_of_row(const struct snapshot *snapshot, enum view view,
			    const struct tree_node *node, enum row_figure figure);
/* The figure that says most about a row of the view. */
enum row_figure change_main_figure(const struct snapshot *snapshot, enum view view);

/* These take NULL for a row that is not there. */
uint64_t row_figure(enum view view, const struct tree_node *node, enum row_figure figure);
const struct timing *row_timing(enum view view, const struct tree_node *node);

static inline double change_size(struct change change)
{
	return change.after - change.before;
}
