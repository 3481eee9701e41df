/* A view of a snapshot, written out for people or for scripts. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "model/snapshot.h"
#include "present/weight.h"

#include <stdio.h>

/* What the rows of a view are weighed in. */
enum report_unit {
	REPORT_SAMPLES, /* in the table of views: whatever the profile's unit is */
	REPORT_NS,
	REPORT_BYTES,
	REPORT_CALLS,
	REPORT_SUM,
	REPORT_COUNT,
};

enum {
	MOST_DEFAULT_VIEWS = 4
};

struct symbol_paths;

struct report_view {
	const char *name;
	enum view view;
	enum source source;
	enum report_unit unit;
	enum branch branch; /* only the rows below that one */
};

struct report {
	FILE *out;
	const struct snapshot *snapshot;
	const struct report_view *view;
	size_t row_limit;		  /* of flat lists in text; 0 is none */
	text_list notes;		  /* sanitised, about the file that it comes from */
	bool continues;			  /* after another view of the snapshot */
	const struct symbol_paths *paths; /* to find source lines with; may be NULL */
};

/* A format that a report can be written in. */
struct exporter {
	const char *name;
	const char *endings[2]; /* of the names of such files; the usual one first */
	void (*write)(const struct report *report);
	struct stack_detail detail;
	bool is_of_stacks;  /* it shows any view of samples as their stacks */
	bool is_root_first; /* even if the flame graph on screen is not */
	bool joins_views;   /* one report can continue another */
	bool tells_of_losses, is_binary;
};

/* Each is NULL if there is none. */
const struct report_view *report_view_of(enum view view);
const struct report_view *report_view_named(const char *name);
text_list report_view_names(void);
/* The view that a format writes when `view` is asked for; NULL if it cannot show that. */
const struct report_view *report_view_in(const struct exporter *format,
					 const struct report_view *view, struct error *error);
/* Whether a diff can be shown so. Both may be NULL. */
bool report_check_diff(const struct exporter *format, const struct report_view *view,
		       struct error *error);
/* The views that a snapshot's sources have data for, most specific first. Returns how many. */
size_t report_default_views(const struct snapshot *snapshot,
			    const struct report_view *chosen[MOST_DEFAULT_VIEWS]);

/* The ways in which it misleads. For samples, see warnings_of(). */
text_list report_warnings(const struct report *report);
/* The top row of the view's branch, or 0. */
#define report_branch(report) tree_find_top(report_tree(report), (report)->view->branch)
/* Steps through the rows of a report from top to bottom. Start with 0; 0 is the end. */
uint32_t report_next_row(const struct report *report, uint32_t row);
/* The rows from the top of the report down to `row`. */
u32_vec report_path(const struct report *report, uint32_t row);
/* The rows of the frames of a probe's stack or call, from its root to the probed function. */
u32_vec report_probe_stack(const struct tree *probes, uint32_t stack);

enum report_unit report_unit(const struct report *report);
/* As scripts know it. */
const char *report_unit_name(const struct report *report);

static inline bool report_is_of_slow_calls(const struct report_view *view)
{
	return view->view == VIEW_SLOW_CALLS || view->view == VIEW_SLOW_SUM;
}

/* Whether the rows have the number of waits or allocations beside their amounts. */
static inline bool report_has_weighed_calls(const struct report *report)
{
	return VIEW_BIT(report->view->view) & SAMPLE_VIEWS && report->snapshot->has_calls;
}

/* An amount of the view as a whole number in its unit. */
static inline uint64_t report_count(const struct report *report, const struct snapshot *side,
				    uint64_t amount)
{
	return report->view->unit ? amount : snapshot_count(side, amount);
}

static inline const struct tree *report_tree(const struct report *report)
{
	return &report->snapshot->views[report->view->view];
}
