#include "format/export/report.h"

#include "present/cautions.h"

static const struct report_view views[] = {
	{ "symbols", VIEW_SYMBOLS, NULL, NULL, SOURCE_SAMPLING },
	{ "images", VIEW_IMAGES, NULL, NULL, SOURCE_SAMPLING },
	{ "processes", VIEW_PROCESSES, NULL, NULL, SOURCE_SAMPLING },
	{ "threads", VIEW_THREADS, NULL, NULL, SOURCE_SAMPLING },
	{ "stacks", VIEW_STACKS, NULL, NULL, SOURCE_SAMPLING },
	{ "callers", VIEW_RELATIVES, "Callers", NULL, SOURCE_SAMPLING },
	{ "callees", VIEW_RELATIVES, "Callees", NULL, SOURCE_SAMPLING },
	{ "graph", VIEW_GRAPH, NULL, "ns", SOURCE_TRACING },
	{ "slowest", VIEW_SLOWEST, NULL, "ns", SOURCE_TRACING },
	{ "functions", VIEW_FUNCTIONS, NULL, "calls", SOURCE_TRACING },
	{ "events", VIEW_EVENTS, NULL, "calls", SOURCE_TRACING },
	{ "probes", VIEW_PROBES, NULL, "calls", SOURCE_PROBES },
	{ "probe-sums", VIEW_PROBES, NULL, "sum", SOURCE_PROBES },
	{ "probe-tree", VIEW_PROBE_CALLERS, NULL, "calls", SOURCE_PROBES },
	{ "calls", VIEW_PROBED_CALLS, NULL, "calls", SOURCE_PROBES },
	{ "annotation", VIEW_ANNOTATION, NULL, NULL, SOURCE_SAMPLING },
};

const struct report_view *report_view_at(size_t index)
{
	return index < ARRAY_SIZE(views) ? &views[index] : NULL;
}

const struct report_view *report_view_of(enum view view)
{
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		if (views[i].view == view)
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

static const struct report_format formats[] = {
	{ "text", ".txt", report_text, .tells_of_losses = true },
	{ "json", ".json", report_json, .tells_of_losses = true },
	{ "csv", ".csv", .write = report_csv },
	{ "folded", ".folded", report_folded, .is_of_stacks = true },
	{ "svg", ".svg", report_svg, .is_of_stacks = true, .tells_of_losses = true },
	{ "pprof", ".pprof .pb.gz", report_pprof, .is_of_stacks = true, .is_binary = true },
};

const struct report_format *report_format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcmp(formats[i].name, name))
			return &formats[i];
	return NULL;
}

const struct report_format *report_format_for_file(const char *path)
{
	const struct report_format *found = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		text_list endings = { 0 };

		text_list_split(&endings, formats[i].endings, " ");
		vec_foreach(ending, &endings)
			if (text_ends_with(path, *ending))
				found = &formats[i];
		text_list_free(&endings);
	}
	return found;
}

const struct report_view *report_view_in(const struct report_format *format,
					 const struct report_view *view, struct error *error)
{
	if (!format->is_of_stacks)
		return view;
	if (view->view <= VIEW_STACKS)
		return report_view_named("stacks");
	if (view->view == VIEW_PROBE_CALLERS)
		return report_view_named("probes");
	if (view->view <= VIEW_FUNCTIONS || view->view == VIEW_PROBES)
		return view;
	error_format(error, true, "the %s view has no stacks to show as %s; use text, json or csv",
		     view->name, format->name);
	return NULL;
}

size_t report_default_views(const struct snapshot *snapshot, const struct report_view *chosen[3])
{
	const struct status *statuses = snapshot->statuses;
	const char *names[] = {
		statuses[SOURCE_PROBES].state != STATE_OFF ? "probes" : NULL,
		statuses[SOURCE_TRACING].state == STATE_OFF    ? NULL
		: statuses[SOURCE_TRACING].flags & STATUS_FLAT ? "functions"
							       : "graph",
		statuses[SOURCE_SAMPLING].state != STATE_OFF ? "symbols" : NULL,
	};
	size_t count = 0;

	/* Those that only have a failure to tell of come last. */
	for (int failed = 0; failed <= 1; failed++) {
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			const struct report_view *view =
				names[i] ? report_view_named(names[i]) : NULL;

			if (view && (statuses[view->source].state == STATE_FAILED) == failed)
				chosen[count++] = view;
		}
	}
	if (!count)
		chosen[count++] = report_view_named("symbols");
	return count;
}

text_list report_cautions(const struct report *report)
{
	return report->view->source == SOURCE_SAMPLING ? cautions_of(report->snapshot)
						       : (text_list){ 0 };
}

uint32_t report_next_row(const struct report *report, uint32_t row)
{
	const struct tree *tree = report_tree(report);
	const char *branch = report->view->branch;

	if (branch && !row) {
		tree_foreach_child(heading, tree, 0)
			if (!strcmp(tree_at(tree, heading)->label, branch))
				return tree_at(tree, heading)->first_child;
		return 0;
	}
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
