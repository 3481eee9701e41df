/* Field names and types here are a promise to scripts: add to them, never change them. */
#include "format/export/report_fields.h"

#include "format/export/probe_fields.h"
#include "format/export/report_changes.h"

#include <inttypes.h>

static void put_weights(json_object *row, const struct report *report, const struct tree_node *node)
{
	const struct snapshot *snapshot = report->snapshot;

	put_number(row, "self", snapshot_count(snapshot, node->self));
	put_number(row, "total", snapshot_count(snapshot, node->total));
	if (report_has_weighed_calls(report))
		put_number(row, "calls", node->calls);
	if (snapshot->has_holdings)
		put_fraction(row, "growth", node->rate);
	if (snapshot->grain > 1) {
		put_fraction(row, "self_share", units_ratio(node->self, snapshot->samples));
		put_fraction(row, "total_share", units_ratio(node->total, snapshot->samples));
	}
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
		put_text(row, "command", node->task->command);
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

static bool fill_code_row(json_object *row, const struct report *report,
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
	put_number(row, "self", snapshot_count(report->snapshot, node->self));
	put_number(row, "total", snapshot_count(report->snapshot, node->total));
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

	put_number(meta, "samples", snapshot_count(snapshot, snapshot->samples));
	put_number(meta, "lost", snapshot_lost(snapshot));
	put_number(meta, "truncated", snapshot_count(snapshot, snapshot->truncated));
	put_flag(meta, "estimated", snapshot->estimated[report->view->source]);
	put_text(meta, "unit", report_unit_name(report));
	put_text(meta, "view", report->view->name);
	put_text(meta, "host", snapshot->session.host);
	put_text(meta, "kernel", snapshot->session.kernel);
	put_text(meta, "scope", snapshot->statuses[SOURCE_SCOPE].summary);
	put_text(meta, "source", status->summary);
	if (report->view->source == SOURCE_SAMPLING)
		put_text(meta, "event", status->event);
	put_number(meta, "started_ns", snapshot->session.started);
	put_number(meta, "duration_ns", snapshot->span);
	put_number(meta, "throttled", snapshot->losses[LOSS_THROTTLES]);
	put_fraction(meta, "own_cost", snapshot->own_cost);
	if (snapshot->target_cost >= 0)
		put_fraction(meta, "target_cost", snapshot->target_cost);
	if (snapshot->scope_cpu >= 0)
		put_fraction(meta, "cpu", snapshot->scope_cpu);
	if (snapshot->statuses[SOURCE_SCOPE].unwatched_children)
		put_number(meta, "unwatched_children",
			   snapshot->statuses[SOURCE_SCOPE].unwatched_children);
	if (report_has_weighed_calls(report)) {
		put_number(meta, "calls", snapshot->calls);
		put_flag(meta, "partial", status_count_flags(status) & COUNT_PARTIAL);
	}
	if (snapshot->has_holdings && report->view->source == SOURCE_SAMPLING)
		put_fraction(meta, "growth", snapshot->growth);
	if (snapshot->query.zoom.hide_idle)
		put_number(meta, "idle_threads", snapshot->idle_threads);
	if (report_is_of_slow_calls(report->view)) {
		put_number(meta, "unexplained", snapshot->slow.unexplained);
		put_number(meta, "unlisted", snapshot->slow.unlisted);
	}
	if (*snapshot->trigger.condition) {
		put_text(meta, "trigger", snapshot->trigger.condition);
		put_text(meta, "trigger_reason", snapshot->trigger.reason);
		put_number(meta, "trigger_ns", snapshot->trigger.time);
		put_number(meta, "trouble_from_ns", snapshot->trigger.trouble_from);
		put_number(meta, "trouble_to_ns", snapshot->trigger.trouble_to);
	}
	put_diff_meta(meta, report);
	if (snapshot->is_stretch)
		put_number(meta, "from_ns", snapshot->time - snapshot->span);
	if (report->view->view == VIEW_ANNOTATION) {
		put_text(meta, "symbol", snapshot->code.name ?: "");
		put_number(meta, "symbol_samples",
			   snapshot_count(snapshot, snapshot->code.samples));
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
	[VIEW_SLOW_CALLS] = { fill_slow_call_row,
			      "probe key time_ns duration_ns comm pid tid arguments parts "
			      "result finished running threshold_ns spec verdict" },
	[VIEW_SLOW_SUM] = { fill_slow_sum_row, "probe calls total_ns normal_ns unexplained parts "
					       "threshold_ns spec verdict" },
	[VIEW_WAKERS] = { fill_waker_row, "stack waker_comm waker_stack total calls" },
};

/* They come after those that only some reports have, which so keep their places. */
static const char *const last_columns[VIEW_COUNT] = {
	[VIEW_SYMBOLS] = "language file line",
	[VIEW_STACKS] = "language file line",
	[VIEW_RELATIVES] = "language file line",
	[VIEW_PROBE_CALLERS] = "language file line key",
	[VIEW_PROBES] = "languages files lines key",
	[VIEW_PROBED_CALLS] = "languages files lines",
};

text_list report_columns(const struct report *report)
{
	text_list columns = { 0 };

	text_list_split(&columns, tables[report->view->view].columns, " ");
	if (report->snapshot->is_proc_profile && report->view->view == VIEW_SYMBOLS)
		text_list_add(&columns, "per_byte");
	if (report_has_weighed_calls(report))
		text_list_add(&columns, "calls");
	text_list_split(&columns, report_change_columns(report, true), " ");
	text_list_split(&columns, last_columns[report->view->view] ?: "", " ");
	if (report->snapshot->has_holdings && VIEW_BIT(report->view->view) & SAMPLE_VIEWS)
		text_list_add(&columns, "growth");
	text_list_split(&columns, report_change_columns(report, false), " ");
	if (report->snapshot->grain > 1 && VIEW_BIT(report->view->view) & SAMPLE_VIEWS)
		text_list_split(&columns, "self_share total_share", " ");
	if (report->view->view == VIEW_PROCESSES || report->view->view == VIEW_THREADS)
		text_list_add(&columns, "command");
	return columns;
}

json_object *report_next_fields(const struct report *report, uint32_t *row)
{
	while ((*row = report_next_row(report, *row))) {
		const struct tree_node *node = tree_at(report_tree(report), *row);
		json_object *fields = json_object_new_object();

		if (tables[report->view->view].fill(fields, report, node)) {
			put_changes(fields, report, node);
			return fields;
		}
		json_object_put(fields);
	}
	return NULL;
}
