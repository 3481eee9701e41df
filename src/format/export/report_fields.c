/* Field names and types here are a promise to scripts: add to them, never change them. */
#include "format/export/report_fields.h"

#include "present/probe_figures.h"

#include <inttypes.h>

/* Returns false for a row that has no object of its own. */
typedef bool row_filler(json_object *row, const struct report *report,
			const struct tree_node *node);

static void put_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text));
}

static void put_number(json_object *object, const char *key, uint64_t number)
{
	json_object_object_add(object, key, json_object_new_uint64(number));
}

static void put_flag(json_object *object, const char *key, bool flag)
{
	json_object_object_add(object, key, json_object_new_boolean(flag));
}

static void put_fraction(json_object *object, const char *key, double value)
{
	char digits[48];

	snprintf(digits, sizeof(digits), "%.4f", value);
	json_object_object_add(object, key, json_object_new_double_s(value, digits));
}

static json_object *put_array(json_object *object, const char *key)
{
	json_object *array = json_object_new_array();

	json_object_object_add(object, key, array);
	return array;
}

static void add_text(json_object *array, const char *text)
{
	json_object_array_add(array, json_object_new_string(text));
}

static json_object *add_entry(json_object *array)
{
	json_object *entry = json_object_new_object();

	json_object_array_add(array, entry);
	return entry;
}

static void put_count_flags(json_object *row, const struct tree_node *node)
{
	put_flag(row, "estimated", node->flags & COUNT_ESTIMATED);
	put_flag(row, "partial", node->flags & COUNT_PARTIAL);
}

static void put_path(json_object *row, const struct report *report, const struct tree_node *node)
{
	json_object *names = put_array(row, "path");
	u32_vec path = report_path(report, tree_index_of(report_tree(report), node));

	vec_foreach(step, &path)
		add_text(names, tree_at(report_tree(report), *step)->label);
	vec_free(&path);
}

static void put_weights(json_object *row, const struct report *report, const struct tree_node *node)
{
	const struct snapshot *snapshot = report->snapshot;

	put_number(row, "self", node->self);
	put_number(row, "total", node->total);
	if (report_has_weighed_calls(report))
		put_number(row, "calls", node->calls);
	if (!snapshot->is_diff)
		return;
	put_number(row, "old_self", node->old_self);
	put_number(row, "old_total", node->old_total);
	put_fraction(row, "self_change", snapshot_change(snapshot, node->old_self, node->self));
	put_fraction(row, "total_change", snapshot_change(snapshot, node->old_total, node->total));
}

static void put_source(json_object *row, const struct tree_node *node)
{
	const struct function *function = node->function;

	if (function)
		put_text(row, "language", image_language(function->image));
	if (!function_is_in_script(function) || !*function->image->path)
		return;
	put_text(row, "file", function->image->path);
	put_number(row, "line", tree_source_line(node));
}

static bool fill_hot_row(json_object *row, const struct report *report,
			 const struct tree_node *node)
{
	if (node->function)
		put_text(row, "symbol", node->label);
	if (node->image)
		put_text(row, "image", node->image->name);
	if (node->task) {
		put_number(row, "pid", node->task->pid);
		if (report->view->view == VIEW_THREADS)
			put_number(row, "tid", node->task->tid);
		put_text(row, "comm", node->label);
		put_text(row, "cgroup", node->task->cgroup);
	}
	put_weights(row, report, node);
	if (node->function && report->snapshot->is_proc_profile)
		put_fraction(row, "per_byte", units_ratio(node->self, node->function->size));
	if (report->view->view == VIEW_IMAGES && node->image) {
		put_text(row, "path", node->image->path);
		put_text(row, "build_id", node->image->build_id);
	}
	if (node->function && *node->function->note)
		put_text(row, "note", node->function->note);
	put_source(row, node);
	return true;
}

static bool fill_stack_row(json_object *row, const struct report *report,
			   const struct tree_node *node)
{
	put_path(row, report, node);
	put_text(row, "image", node->image ? node->image->name : "");
	put_flag(row, "inlined", function_is_inlined(node->function));
	put_weights(row, report, node);
	put_source(row, node);
	return true;
}

static void put_distribution(json_object *row, const struct timing *timing)
{
	json_object *markers = json_object_new_object(), *histogram = put_array(row, "histogram");
	timing_bar_vec bars = timing_bars(timing);
	uint64_t counts[MARKER_COUNT];

	timing_count_markers(timing, counts);
	for (size_t i = 0; i < MARKER_COUNT; i++)
		put_number(markers, (char[]){ TIMING_MARKERS[i], '\0' }, counts[i]);
	json_object_object_add(row, "markers", markers);
	vec_foreach(bar, &bars) {
		json_object *entry = add_entry(histogram);

		put_number(entry, "above_ns", bar->above);
		put_number(entry, "up_to_ns", bar->limit);
		put_number(entry, "calls", bar->calls);
	}
	vec_free(&bars);
}

static bool fill_graph_row(json_object *row, const struct report *report,
			   const struct tree_node *node)
{
	put_path(row, report, node);
	put_number(row, "calls", node->calls);
	put_number(row, "total_ns", node->total);
	put_number(row, "self_ns", node->self);
	put_number(row, "max_ns", node->timing->max);
	put_text(row, "marker", timing_marker(node->timing->max));
	put_number(row, "p99_ns", timing_percentile(node->timing, 99));
	put_count_flags(row, node);
	put_distribution(row, node->timing);
	if (!(node->flags & COUNT_IN_USER_CODE))
		return true;
	put_text(row, "image", node->image->name);
	put_number(row, "unfinished", timing_unfinished(node->timing));
	put_number(row, "overhead_ns", node->timing->overhead);
	put_flag(row, "dominated", timing_is_dominated(node->timing));
	put_text(row, "lines", node->timing->lines);
	put_text(row, "system_call", node->timing->system_call);
	return true;
}

static bool fill_slow_row(json_object *row, const struct report *report,
			  const struct tree_node *root)
{
	const struct tree *tree = report_tree(report);
	uint32_t index = tree_index_of(tree, root);

	if (root->depth > 1)
		return false;
	put_text(row, "function", root->label);
	put_number(row, "duration_ns", root->total);
	put_number(row, "time_ns", root->time);
	put_text(row, "comm", root->call->comm);
	put_number(row, "tid", root->call->tid);
	put_number(row, "cpu", root->call->cpu);
	put_flag(row, "partial", root->flags & COUNT_PARTIAL);

	json_object *steps = put_array(row, "steps");
	do {
		const struct tree_node *node = tree_at(tree, index);
		json_object *step = add_entry(steps);

		put_text(step, "function", node->label);
		put_number(step, "depth", node->depth - 1);
		put_number(step, "after_ns", node->time - root->time);
		put_number(step, "duration_ns", node->total);
		put_number(step, "self_ns", node->self);
		put_text(step, "marker", timing_marker(node->total));
	} while ((index = tree_next(tree, index, true)) && tree_at(tree, index)->depth > 1);
	return true;
}

static bool fill_function_row(json_object *row, const struct report *report,
			      const struct tree_node *node)
{
	put_text(row, "function", tree_at(report_tree(report), node->parent)->label ?: "");
	put_text(row, "caller", node->label);
	put_number(row, "calls", node->calls);
	put_count_flags(row, node);
	return node->depth == 2;
}

static bool fill_event_row(json_object *row, UNUSED const struct report *report,
			   const struct tree_node *node)
{
	const struct function_hit *hit = &node->hit->event;

	put_text(row, "function", node->label);
	put_text(row, "caller", node->hit->caller->name);
	put_text(row, "comm", hit->comm);
	put_number(row, "tid", hit->tid);
	put_number(row, "cpu", hit->cpu);
	put_text(row, "flags", hit->context);
	put_number(row, "timestamp_ns", hit->kernel_time);
	return true;
}

static void put_integer(json_object *object, const char *key, uint64_t value, bool is_signed)
{
	json_object_object_add(object, key,
			       is_signed ? json_object_new_int64((int64_t)value)
					 : json_object_new_uint64(value));
}

static void put_buckets(json_object *row, const char *key, const bucket_vec *buckets,
			bool is_signed, uint64_t exact_below)
{
	bucket_vec ordered = value_buckets_in_order(buckets, is_signed);
	json_object *array = put_array(row, key);

	vec_foreach(bucket, &ordered) {
		json_object *entry = add_entry(array);
		uint64_t range[2];

		value_bucket_range(bucket->value, is_signed, exact_below, range);
		put_integer(entry, "from", range[0], is_signed);
		put_integer(entry, "to", range[1], is_signed);
		put_number(entry, "calls", bucket->calls);
	}
	vec_free(&ordered);
}

static void put_probe_figures(json_object *row, const struct tree_node *node)
{
	const struct probe_totals *totals = &node->probe->totals;
	const struct probe *probe = &node->probe->probe;

	put_number(row, "calls", node->calls);
	if (probe->measures & MEASURE_SUM)
		put_integer(row, "sum", totals->sum, probe->measures & MEASURE_SUM_IS_SIGNED);
	else
		json_object_object_add(row, "sum", NULL);
	put_text(row, "spec", probe->spec);
	put_count_flags(row, node);
	if (probe->measures & MEASURE_HIST)
		put_buckets(row, "values", &totals->values,
			    probe->measures & MEASURE_HIST_IS_SIGNED, 0);
	if (probe->measures & MEASURE_TIME) {
		put_number(row, "unfinished", probe_totals_unfinished(totals));
		put_number(row, "total_ns", totals->timing.total);
		put_number(row, "avg_ns", timing_average(&totals->timing));
		put_number(row, "p99_ns", timing_percentile(&totals->timing, 99));
		put_number(row, "max_ns", totals->timing.max);
		put_text(row, "marker", timing_marker(totals->timing.max));
		put_distribution(row, &totals->timing);
		put_number(row, "overhead_ns", totals->timing.overhead);
		put_flag(row, "dominated", timing_is_dominated(&totals->timing));
	}
	if (probe->measures & MEASURE_RESULT)
		put_buckets(row, "results", &totals->results,
			    probe->measures & MEASURE_RESULT_IS_SIGNED, EXACT_RESULTS_BELOW);
	if (*probe->note)
		put_text(row, "note", probe->note);
}

static void put_probe_stack(json_object *row, const struct tree *tree,
			    const struct tree_node *stack)
{
	const struct tree_node *probe = tree_top_of(tree, stack);
	u32_vec frames = report_probe_stack(tree, tree_index_of(tree, stack));

	put_text(row, "probe", probe->label);

	json_object *names = put_array(row, "stack"), *inlined = put_array(row, "inlined");
	json_object *languages = put_array(row, "languages"), *files = put_array(row, "files"),
		    *lines = put_array(row, "lines");
	vec_foreach(frame, &frames) {
		const struct tree_node *node = tree_at(tree, *frame);

		add_text(names, node->label);
		json_object_array_add(inlined,
				      json_object_new_boolean(function_is_inlined(node->function)));
		add_text(languages, image_language(node->image));
		add_text(files, function_is_in_script(node->function) ? node->image->path : "");
		json_object_array_add(lines, json_object_new_uint64(node->line));
	}
	vec_free(&frames);
	put_text(row, "image", probe->image->name);
}

static void put_call(json_object *row, const struct call_figures *call)
{
	put_number(row, "time_ns", call->time);
	put_text(row, "comm", call->comm);
	put_number(row, "pid", call->pid);
	put_number(row, "tid", call->tid);

	json_object *arguments = put_array(row, "arguments");
	for (size_t i = 0; i < call->argument_count; i++) {
		const struct call_argument *argument = &call->arguments[i];
		json_object *entry = add_entry(arguments);

		put_text(entry, "name", argument->name);
		if (argument->form == ARGUMENT_UNREAD)
			json_object_object_add(entry, "value", NULL);
		else
			put_integer(entry, "value", argument->value,
				    argument->form == ARGUMENT_SIGNED);
		if (argument->form == ARGUMENT_TEXT || argument->form == ARGUMENT_CUT_TEXT) {
			put_text(entry, "text", argument->text);
			put_flag(entry, "cut", argument->form == ARGUMENT_CUT_TEXT);
		}
	}
	if (call->flags & CALL_FINISHED)
		put_number(row, "duration_ns", call->duration);
	if (call->flags & CALL_RETURNED && call->measures & MEASURE_RESULT)
		put_integer(row, "result", call->result, call->measures & MEASURE_RESULT_IS_SIGNED);
}

static bool fill_probe_row(json_object *row, const struct report *report,
			   const struct tree_node *node)
{
	if (node->depth != 2)
		return false;
	put_probe_stack(row, report_tree(report), node);
	put_probe_figures(row, node);

	json_object *latest = node->probe->latest ? put_array(row, "latest") : NULL;
	for (const struct call_figures *call = node->probe->latest; call; call = call->earlier)
		put_call(add_entry(latest), call);
	return true;
}

static bool fill_probe_caller_row(json_object *row, const struct report *report,
				  const struct tree_node *node)
{
	put_path(row, report, node);
	put_probe_figures(row, node);
	put_source(row, node);
	return true;
}

static bool fill_probed_call_row(json_object *row, const struct report *report,
				 const struct tree_node *node)
{
	if (node->depth != 1)
		return false;
	put_probe_stack(row, report_tree(report), node);
	put_call(row, node->probed_call);
	return true;
}

static bool fill_code_row(json_object *row, UNUSED const struct report *report,
			  const struct tree_node *node)
{
	const struct code_row *code = node->code;
	char address[24];

	put_text(row, "kind", code->is_source ? "source" : "instruction");
	/* As text, since a kernel's addresses are too large for many readers of JSON. */
	snprintf(address, sizeof(address), "0x%" PRIx64, code->address);
	put_text(row, "address", code->is_source ? "" : address);
	put_text(row, "file", code->file);
	put_number(row, "line", code->line);
	put_text(row, "inlined", code->inlined);
	put_number(row, "self", node->self);
	put_number(row, "total", node->total);
	put_text(row, "text", node->label ?: "");
	put_text(row, "callee", code->target_name);
	return true;
}

json_object *report_meta(const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	const struct status *status = &snapshot->statuses[report->view->source],
			    *tracing = &snapshot->statuses[SOURCE_TRACING];
	json_object *meta = json_object_new_object();

	put_number(meta, "samples", snapshot->samples);
	put_number(meta, "lost", snapshot_lost(snapshot));
	put_number(meta, "truncated", snapshot->truncated);
	put_flag(meta, "estimated", snapshot->estimated[report->view->source]);
	put_text(meta, "unit", report_unit_name(report));
	put_text(meta, "view", report->view->name);
	put_text(meta, "host", snapshot->session.host);
	put_text(meta, "kernel", snapshot->session.kernel);
	put_text(meta, "scope", snapshot->statuses[SOURCE_SCOPE].summary);
	put_text(meta, "source", status->summary);
	put_number(meta, "started_ns", snapshot->session.started);
	put_number(meta, "duration_ns", snapshot->span);
	put_number(meta, "throttled", snapshot->losses[LOSS_THROTTLES]);
	put_fraction(meta, "own_cost", snapshot->own_cost);
	if (snapshot->target_cost >= 0)
		put_fraction(meta, "target_cost", snapshot->target_cost);
	if (report_has_weighed_calls(report)) {
		put_number(meta, "calls", snapshot->calls);
		put_flag(meta, "partial", status_count_flags(status) & COUNT_PARTIAL);
	}
	if (snapshot->is_diff)
		put_number(meta, "old_samples", snapshot->old_samples);
	if (snapshot->is_stretch)
		put_number(meta, "from_ns", snapshot->time - snapshot->span);
	if (report->view->view == VIEW_ANNOTATION) {
		put_text(meta, "symbol", snapshot->code.name ?: "");
		put_number(meta, "symbol_samples", snapshot->code.samples);
	}
	if (snapshot->idle >= 0)
		put_fraction(meta, "idle", snapshot->idle);
	if (status == tracing) {
		put_number(meta, "dropped_calls", snapshot->losses[LOSS_CALLS]);
		put_flag(meta, "narrowed", tracing->flags & STATUS_NARROWED);
		put_flag(meta, "interrupted", tracing->flags & STATUS_INTERRUPTED);
	}
	if (report->view->source != SOURCE_SAMPLING || snapshot->unit != UNIT_SAMPLES)
		put_fraction(meta, "tracing_cost", snapshot->tracing_cost);

	json_object *warnings = put_array(meta, "warnings");
	text_list texts = report_warnings(report);
	vec_foreach(warning, &texts)
		add_text(warnings, *warning);
	text_list_free(&texts);

	json_object *notes = put_array(meta, "notes");
	if (*status->problem)
		add_text(notes, status->problem);
	if (report->view->view == VIEW_ANNOTATION && snapshot->code.note && *snapshot->code.note)
		add_text(notes, snapshot->code.note);
	vec_foreach(note, &report->notes)
		add_text(notes, *note);
	return meta;
}

const char *report_json_text(json_object *object)
{
	return json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN |
							      JSON_C_TO_STRING_NOSLASHESCAPE);
}

#define PROBE_COLUMNS                                                                              \
	"estimated partial spec note values unfinished total_ns avg_ns p99_ns max_ns marker "      \
	"markers histogram overhead_ns dominated results"

/* The columns name every field that a row can have, in the order of a CSV file. */
static const struct {
	row_filler *fill;
	const char *columns;
} tables[VIEW_COUNT] = {
	[VIEW_SYMBOLS] = { fill_hot_row, "symbol image self total note" },
	[VIEW_IMAGES] = { fill_hot_row, "image self total path build_id" },
	[VIEW_PROCESSES] = { fill_hot_row, "pid comm self total cgroup" },
	[VIEW_THREADS] = { fill_hot_row, "pid tid comm self total cgroup" },
	[VIEW_STACKS] = { fill_stack_row, "path image inlined self total" },
	[VIEW_RELATIVES] = { fill_stack_row, "path image inlined self total" },
	[VIEW_GRAPH] = { fill_graph_row, "path calls total_ns self_ns max_ns marker p99_ns "
					 "estimated partial markers histogram image unfinished "
					 "overhead_ns dominated lines system_call" },
	[VIEW_SLOWEST] = { fill_slow_row,
			   "function duration_ns time_ns comm tid cpu partial steps" },
	[VIEW_FUNCTIONS] = { fill_function_row, "function caller calls estimated partial" },
	[VIEW_ANNOTATION] = { fill_code_row,
			      "kind address file line inlined self total text callee" },
	[VIEW_EVENTS] = { fill_event_row, "function caller comm tid cpu flags timestamp_ns" },
	[VIEW_PROBES] = { fill_probe_row,
			  "probe stack calls sum image inlined " PROBE_COLUMNS " latest" },
	[VIEW_PROBE_CALLERS] = { fill_probe_caller_row, "path calls sum " PROBE_COLUMNS },
	[VIEW_PROBED_CALLS] = { fill_probed_call_row, "probe stack time_ns comm pid tid arguments "
						      "duration_ns result image inlined" },
};

/* They come after those that only some reports have, which so keep their places. */
static const char *const last_columns[VIEW_COUNT] = {
	[VIEW_SYMBOLS] = "language file line",	 [VIEW_STACKS] = "language file line",
	[VIEW_RELATIVES] = "language file line", [VIEW_PROBE_CALLERS] = "language file line",
	[VIEW_PROBES] = "languages files lines", [VIEW_PROBED_CALLS] = "languages files lines",
};

text_list report_columns(const struct report *report)
{
	text_list columns = { 0 };

	text_list_split(&columns, tables[report->view->view].columns, " ");
	if (report->snapshot->is_proc_profile && report->view->view == VIEW_SYMBOLS)
		text_list_add(&columns, "per_byte");
	if (report_has_weighed_calls(report))
		text_list_add(&columns, "calls");
	if (report->snapshot->is_diff)
		text_list_split(&columns, "old_self old_total self_change total_change", " ");
	text_list_split(&columns, last_columns[report->view->view] ?: "", " ");
	return columns;
}

json_object *report_next_fields(const struct report *report, uint32_t *row)
{
	while ((*row = report_next_row(report, *row))) {
		json_object *fields = json_object_new_object();

		if (tables[report->view->view].fill(fields, report,
						    tree_at(report_tree(report), *row)))
			return fields;
		json_object_put(fields);
	}
	return NULL;
}
