#include "format/export/report.h"

#include "present/probe_figures.h"
#include "present/slow_words.h"
#include "present/warnings.h"

static const struct report_view views[] = {
	{ "symbols", VIEW_SYMBOLS, SOURCE_SAMPLING, REPORT_SAMPLES, BRANCH_NONE },
	{ "images", VIEW_IMAGES, SOURCE_SAMPLING, REPORT_SAMPLES, BRANCH_NONE },
	{ "processes", VIEW_PROCESSES, SOURCE_SAMPLING, REPORT_SAMPLES, BRANCH_NONE },
	{ "threads", VIEW_THREADS, SOURCE_SAMPLING, REPORT_SAMPLES, BRANCH_NONE },
	{ "stacks", VIEW_STACKS, SOURCE_SAMPLING, REPORT_SAMPLES, BRANCH_NONE },
	{ "callers", VIEW_RELATIVES, SOURCE_SAMPLING, REPORT_SAMPLES, BRANCH_CALLERS },
	{ "callees", VIEW_RELATIVES, SOURCE_SAMPLING, REPORT_SAMPLES, BRANCH_CALLEES },
	{ "graph", VIEW_GRAPH, SOURCE_TRACING, REPORT_NS, BRANCH_NONE },
	{ "slowest", VIEW_SLOWEST, SOURCE_TRACING, REPORT_NS, BRANCH_NONE },
	{ "functions", VIEW_FUNCTIONS, SOURCE_TRACING, REPORT_CALLS, BRANCH_NONE },
	{ "events", VIEW_EVENTS, SOURCE_TRACING, REPORT_CALLS, BRANCH_NONE },
	{ "probes", VIEW_PROBES, SOURCE_PROBES, REPORT_CALLS, BRANCH_NONE },
	{ "probe-sums", VIEW_PROBES, SOURCE_PROBES, REPORT_SUM, BRANCH_NONE },
	{ "probe-tree", VIEW_PROBE_CALLERS, SOURCE_PROBES, REPORT_CALLS, BRANCH_NONE },
	{ "calls", VIEW_PROBED_CALLS, SOURCE_PROBES, REPORT_CALLS, BRANCH_NONE },
	{ "slow-calls", VIEW_SLOW_CALLS, SOURCE_PROBES, REPORT_NS, BRANCH_NONE },
	{ "slow-sum", VIEW_SLOW_SUM, SOURCE_PROBES, REPORT_NS, BRANCH_NONE },
	{ "wakers", VIEW_WAKERS, SOURCE_SAMPLING, REPORT_NS, BRANCH_NONE },
	{ "annotation", VIEW_ANNOTATION, SOURCE_SAMPLING, REPORT_SAMPLES, BRANCH_NONE },
};

const struct report_view *report_view_of(enum view view)
{
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		if (views[i].view == (view == VIEW_SLOW_CALL ? VIEW_SLOW_CALLS : view))
			return &views[i];
	return NULL;
}

const struct report_view *report_view_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		if (!strcmp(views[i].name, name))
			return &views[i];
	return NULL;
}

text_list report_view_names(void)
{
	text_list names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		text_list_add(&names, views[i].name);
	return names;
}

bool report_check_diff(const struct exporter *format, const struct report_view *view,
		       struct error *error)
{
	if (format && format->detail.by_thread)
		return error_reject(
			error, "%s cannot show a diff; use text, json, csv, folded, svg or pprof",
			format->name);
	return !view || VIEW_BIT(view->view) & DIFF_VIEWS ||
	       error_reject(error, "diff compares samples, graphs and probes, and has no %s view",
			    view->name);
}

const struct report_view *report_view_in(const struct exporter *format,
					 const struct report_view *view, struct error *error)
{
	if (!format->is_of_stacks)
		return view;
	if (VIEW_BIT(view->view) & HOT_LIST_VIEWS)
		return report_view_of(VIEW_STACKS);
	if (view->view == VIEW_PROBE_CALLERS)
		return report_view_of(VIEW_PROBES);
	if (view->view == VIEW_SLOW_CALLS)
		return report_view_of(VIEW_SLOW_SUM);
	if (view->view == VIEW_WAKERS) {
		error_format(error, true,
			     "a row of the wakers view has two stacks, which %s cannot show; use "
			     "text, json or csv",
			     format->name);
		return NULL;
	}
	if (view->view != VIEW_EVENTS && view->view != VIEW_PROBED_CALLS &&
	    view->view != VIEW_ANNOTATION)
		return view;
	error_format(error, true, "the %s view has no stacks to show as %s; use text, json or csv",
		     view->name, format->name);
	return NULL;
}

size_t report_default_views(const struct snapshot *snapshot,
			    const struct report_view *chosen[MOST_DEFAULT_VIEWS])
{
	const struct status *statuses = snapshot->statuses;
	const enum view candidates[] = { VIEW_PROBES,
					 statuses[SOURCE_TRACING].flags & STATUS_FLAT
						 ? VIEW_FUNCTIONS
						 : VIEW_GRAPH,
					 VIEW_SYMBOLS };
	size_t count = 0;

	if (snapshot->probe_measures & MEASURE_SLOW)
		chosen[count++] = report_view_of(VIEW_SLOW_CALLS);
	/* Scripts count on a diff being of samples unless they ask for another view. */
	if (snapshot->before && statuses[SOURCE_SAMPLING].state != STATE_OFF)
		chosen[count++] = report_view_of(VIEW_SYMBOLS);
	/* Those that only have a failure to tell of come last. */
	for (int failed = 0; failed <= 1; failed++) {
		for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
			const struct report_view *view = report_view_of(candidates[i]);
			enum source_state state = statuses[view->source].state;

			if (state != STATE_OFF && (state == STATE_FAILED) == failed &&
			    !(count && chosen[0] == view))
				chosen[count++] = view;
		}
	}
	if (!count)
		chosen[count++] = report_view_of(VIEW_SYMBOLS);
	return count;
}

static bool may_lack_calls(const struct report *report)
{
	vec_foreach(node, &report_tree(report)->nodes)
		if (node->flags & COUNT_PARTIAL)
			return true;
	return report->view->source == SOURCE_TRACING && report->snapshot->losses[LOSS_CALLS];
}

text_list report_warnings(const struct report *report)
{
	text_list warnings = { 0 };

	if (report->view->source == SOURCE_SAMPLING)
		return warnings_of(report->snapshot);
	if (report_is_of_slow_calls(report->view))
		return slow_words_gaps(report->snapshot);
	if (report->view->view == VIEW_EVENTS &&
	    report_tree(report)->nodes.count > RECENT_HIT_COUNT)
		vec_push(&warnings, xasprintf("only the latest calls are listed, and at most %d of "
					      "each second: the view `functions` counts them all",
					      RECENT_HIT_COUNT));
	else if (report->view->view == VIEW_PROBED_CALLS && tree_is_empty(report_tree(report)))
		text_list_add(&warnings, probe_figure_why_no_calls(report->snapshot));
	else if (may_lack_calls(report))
		text_list_add(
			&warnings,
			"some calls may be missing from these figures: the text report says where");
	return warnings;
}

uint32_t report_next_row(const struct report *report, uint32_t row)
{
	const struct tree *tree = report_tree(report);
	enum branch branch = report->view->branch;

	if (branch && !row)
		return report_branch(report) ? tree_at(tree, report_branch(report))->first_child
					     : 0;
	row = tree_next(tree, row, true);
	return row && branch && tree_at(tree, row)->depth == 1 ? 0 : row;
}

u32_vec report_path(const struct report *report, uint32_t row)
{
	const struct tree *tree = report_tree(report);
	u32_vec path = { 0 };

	vec_extend(&path, tree_at(tree, row)->depth - (report->view->branch ? 1 : 0));
	for (size_t i = path.count; i--; row = tree_at(tree, row)->parent)
		path.items[i] = row;
	return path;
}

u32_vec report_probe_stack(const struct tree *probes, uint32_t stack)
{
	u32_vec frames = { 0 };

	vec_push(&frames, tree_at(probes, stack)->parent ?: stack);
	tree_foreach_child(frame, probes, stack)
		vec_insert(&frames, 0, frame);
	return frames;
}

enum report_unit report_unit(const struct report *report)
{
	static const enum report_unit units[UNIT_COUNT] = { [UNIT_NS] = REPORT_NS,
							    [UNIT_BYTES] = REPORT_BYTES,
							    [UNIT_CPU_NS] = REPORT_NS,
							    [UNIT_ITEMS] = REPORT_COUNT };

	return report->view->unit ?: units[report->snapshot->unit];
}

const char *report_unit_name(const struct report *report)
{
	static const char *const names[] = {
		[REPORT_SAMPLES] = "samples", [REPORT_NS] = "ns",   [REPORT_BYTES] = "bytes",
		[REPORT_CALLS] = "calls",     [REPORT_SUM] = "sum", [REPORT_COUNT] = "count"
	};

	return names[report_unit(report)];
}
