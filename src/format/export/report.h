/* A view of a snapshot, written out for people or for scripts. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "model/snapshot.h"
#include "present/weight.h"

#include <stdio.h>

#define REPORT_VIEW_NAMES                                                                          \
	"symbols, images, processes, threads, stacks, callers, callees, graph, slowest, "          \
	"functions, events, probes, probe-sums, probe-tree, calls and annotation"

struct report_view {
	const char *name;
	enum view view;
	const char *branch; /* only the rows below the top-level row with this label */
	const char *unit;   /* NULL: that of the samples */
	enum source source;
};

struct report {
	FILE *out;
	const struct snapshot *snapshot;
	const struct report_view *view;
	size_t row_limit; /* of flat lists in text; 0 is none */
	text_list notes;  /* sanitised, about the file that it comes from */
};

#define REPORT_FORMAT_NAMES "text, json, csv, folded, svg, pprof and readprofile"

#define REPORT_ENDINGS ".txt, .json, .csv, .folded, .svg or .pprof"

struct report_format {
	const char *name;
	const char *endings; /* of the names of such files, with spaces between */
	void (*write)(const struct report *report);
	bool is_of_stacks; /* it shows any view of samples as their stacks */
	bool tells_of_losses, is_binary;
};

/* Each is NULL if there is none. */
const struct report_view *report_view_at(size_t index);
const struct report_view *report_view_of(enum view view);
const struct report_view *report_view_named(const char *name);
/* Both NULL if there is none. */
const struct report_format *report_format_named(const char *name);
const struct report_format *report_format_for_file(const char *path);
/* The view that a format writes when `view` is asked for; NULL if it cannot show that. */
const struct report_view *report_view_in(const struct report_format *format,
					 const struct report_view *view, struct error *error);
/* The views that a snapshot's sources have data for, most specific first. Returns how many. */
size_t report_default_views(const struct snapshot *snapshot, const struct report_view *chosen[3]);

/* What was watched, what it cost and what was lost. */
void report_text_summary(FILE *out, const struct snapshot *snapshot);
void report_text(const struct report *report);
void report_json(const struct report *report);
void report_csv(const struct report *report);
void report_folded(const struct report *report);
void report_svg(const struct report *report);
void report_pprof(const struct report *report);

/* The ways in which it misleads; see cautions_of(). */
text_list report_cautions(const struct report *report);
/* Steps through the rows of a report from top to bottom. Start with 0; 0 is the end. */
uint32_t report_next_row(const struct report *report, uint32_t row);
/* The rows from the top of the report down to `row`. */
u32_vec report_path(const struct report *report, uint32_t row);
/* The rows that name the frames of a probe's stack or call, from its root to the probed function.
 */
u32_vec report_probe_stack(const struct tree *probes, uint32_t stack);

static inline bool report_is_estimated(const struct snapshot *snapshot,
				       const struct report_view *view)
{
	if (view->source == SOURCE_SAMPLING)
		return snapshot_weights_are_estimated(snapshot);
	return view->source == SOURCE_PROBES ? snapshot->probes_are_estimated : snapshot->estimated;
}

static inline const char *report_unit(const struct report *report)
{
	return report->view->unit ?: weight_names(report->snapshot->unit)->field;
}

/* Whether the rows have the number of waits or allocations beside their amounts. */
static inline bool report_has_weighed_calls(const struct report *report)
{
	return report->view->view <= VIEW_RELATIVES && weight_names(report->snapshot->unit)->calls;
}

static inline const struct tree *report_tree(const struct report *report)
{
	return &report->snapshot->views[report->view->view];
}
