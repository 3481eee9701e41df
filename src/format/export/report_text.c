#include "base/clock.h"
#include "format/export/report_changes.h"
#include "format/export/report_probes.h"
#include "format/export/report_slow.h"
#include "model/catalog.h"
#include "present/facts.h"
#include "present/summary.h"

enum {
	LINE_WIDTH = 100,
	DEEPEST_INDENT = 60
};

typedef void row_printer(const struct report *report, const struct tree_node *node);

/* What was watched, what it cost and what was lost. */
static void print_summary(FILE *out, const struct snapshot *snapshot)
{
	fact_vec facts = facts_of(snapshot);
	int column = fprintf(out, "functop");

	facts_add_trigger(&facts, snapshot);
	vec_foreach(fact, &facts) {
		if (fact->starts_line || column + (int)strlen(fact->text) > LINE_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%s%s", column ? "   " : "", fact->text);
	}
	fputc('\n', out);
	facts_free(&facts);
}

static void print_shares(const struct report *report, const struct tree_node *node)
{
	uint64_t samples = report->snapshot->samples;

	fprintf(report->out, "%7s %7s", units_share(node->self, samples).text,
		units_share(node->total, samples).text);
	if (report->snapshot->unit != UNIT_SAMPLES)
		fprintf(report->out, " %12s %12s",
			summary_amount(report->snapshot, node->self).text,
			summary_amount(report->snapshot, node->total).text);
	if (report_has_weighed_calls(report))
		fprintf(report->out, " %11s",
			summary_weighed_calls(report->snapshot, node->calls).text);
	if (report->snapshot->has_holdings)
		fprintf(report->out, " %12s", summary_growth(report->snapshot, node->rate).text);
}

static void print_indented_name(const struct report *report, const struct tree_node *node)
{
	int depth = (int)node->depth - (report->view->branch ? 2 : 1);

	fprintf(report->out, "  %*s", 2 * MIN(depth, DEEPEST_INDENT), "");
	if (depth > DEEPEST_INDENT)
		fprintf(report->out, "(%d) ", depth);
	fprintf(report->out, "%s%s", node->label, summary_inline_mark(node->function));
}

static void print_process(const struct report *report, const struct tree_node *node)
{
	fprintf(report->out, "%7u  %-16s %s", node->task->pid, node->label, node->task->cgroup);
	/* A row of a comparison stands for all processes of a name. */
	if (*node->task->command && !report->snapshot->before)
		fprintf(report->out, "  %s", node->task->command);
}

static void print_hot_row(const struct report *report, const struct tree_node *node)
{
	if (!report_text_changes(report, node)) {
		print_shares(report, node);
		if (report->snapshot->unit == UNIT_SAMPLES)
			fprintf(report->out, " %9s",
				units_count(snapshot_count(report->snapshot, node->self)).text);
	}
	fputs("  ", report->out);
	if (node->function)
		fprintf(report->out, "%-20s  %s", node->image->name, node->label);
	else if (node->image)
		fputs(node->label, report->out);
	else if (report->view->view == VIEW_THREADS)
		fprintf(report->out, "%7u %7u  %s", node->task->pid, node->task->tid, node->label);
	else
		print_process(report, node);
}

static void print_stack_row(const struct report *report, const struct tree_node *node)
{
	if (!report_text_changes(report, node))
		print_shares(report, node);
	print_indented_name(report, node);
}

static void print_ticks(const struct report *report, uint64_t ticks, uint64_t size,
			const char *name)
{
	fprintf(report->out, "%11s %7s ", units_count(ticks).text,
		units_share(ticks, report->snapshot->samples).text);
	fprintf(report->out, size ? "%9.4f" : "         ", units_ratio(ticks, size));
	fprintf(report->out, "  %s", name);
}

static void print_proc_profile_row(const struct report *report, const struct tree_node *node)
{
	print_ticks(report, node->self, node->function->size, node->label);
}

static void print_proc_profile_sums(const struct report *report)
{
	const struct tree *tree = report_tree(report);
	bool has_unknown = false;

	tree_foreach_child(row, tree, 0)
		has_unknown |= tree_at(tree, row)->function->flags & FUNCTION_UNNAMED;
	if (!has_unknown) {
		print_ticks(report, 0, 0, PROC_PROFILE_UNKNOWN);
		fputc('\n', report->out);
	}
	print_ticks(report, report->snapshot->samples,
		    report->snapshot->statuses[SOURCE_SAMPLING].code_size, "total");
	fputc('\n', report->out);
}

static void print_code_row(const struct report *report, const struct tree_node *node)
{
	enum {
		PLACE_COLUMN = 72
	};
	const struct snapshot *snapshot = report->snapshot;
	const struct code_row *code = node->code;
	char *place = summary_code_place(snapshot, node);
	int column = fprintf(
		report->out, "%7s  %*s %s %*s%s",
		node->total ? units_share(node->total, snapshot->code.samples).text : "",
		snapshot->code.position_width, summary_code_position(node).text, code->arrows,
		2 * ((int)node->depth - 1), "", summary_code_text(snapshot, node));

	if (*code->target_name)
		column += fprintf(report->out, " <%s>", code->target_name);
	if (*place)
		fprintf(report->out, "%*s%s", MAX(PLACE_COLUMN - column, 2), "", place);
	free(place);
}

static void print_graph_row(const struct report *report, const struct tree_node *node)
{
	const struct timing *timing = node->timing;
	struct durations times = summary_durations(timing, "-");
	text_list remarks = summary_remarks(timing, true);
	char *markers = text_list_join(&remarks, "");

	fprintf(report->out, "%1s %11s %9s %8s %8s %8s %6s", timing_marker(timing->max),
		summary_calls(node).text, summary_rate(node).text, times.average.text,
		times.p99.text, times.max.text, units_share(node->self, node->total).text);
	if (report->snapshot->has_user_graph)
		fprintf(report->out, " %8s", summary_overhead(timing).text);
	print_indented_name(report, node);
	fprintf(report->out, *markers ? "  (%s)" : "%s", markers);
	text_list_free(&remarks);
	free(markers);
}

static void print_slow_row(const struct report *report, const struct tree_node *node)
{
	const struct tree_node *root = tree_top_of(report_tree(report), node);

	fprintf(report->out, "%1s %8s %8s %8s", timing_marker(node->total),
		units_duration(node->total).text, units_duration(node->self).text,
		units_duration(node->time - root->time).text);
	print_indented_name(report, node);
	if (node == root) {
		char *call = summary_kept_call(root);

		fprintf(report->out, "  (%s)", call);
		free(call);
	}
}

static void print_function_row(const struct report *report, const struct tree_node *node)
{
	if (!report_text_changes(report, node))
		fprintf(report->out, "%12s %9s", summary_calls(node).text, summary_rate(node).text);
	fprintf(report->out, "  %s%s", node->depth > 1 ? "  <- " : "", node->label);
}

static void print_event_row(const struct report *report, const struct tree_node *node)
{
	const struct function_hit *hit = &node->hit->event;

	fprintf(report->out, "%16s %7u %3u %5s %15.6f  %s <- %s", hit->comm, hit->tid, hit->cpu,
		hit->context, (double)hit->kernel_time / SECOND, node->label,
		node->hit->caller->name);
}

/* Each note once, and only for the rows that were printed. */
static void print_note(const struct report *report, const struct function *function,
		       struct map *printed)
{
	if (function && *function->note &&
	    !map_insert(printed, hash_text(function->image_id, function->note))->value++)
		fprintf(report->out, "%s%s: %s\n", printed->count == 1 ? "\n" : "",
			*function->image->name ? function->image->name : function->name,
			function->note);
}

static const struct {
	const char *heading; /* in a view of samples, what follows the figures */
	row_printer *print;
} tables[VIEW_COUNT] = {
	[VIEW_SYMBOLS] = { "IMAGE                 SYMBOL", print_hot_row },
	[VIEW_IMAGES] = { "IMAGE", print_hot_row },
	[VIEW_PROCESSES] = { "    PID  COMMAND          CGROUP AND COMMAND LINE", print_hot_row },
	[VIEW_THREADS] = { "    PID     TID  THREAD", print_hot_row },
	[VIEW_STACKS] = { "FUNCTION", print_stack_row },
	[VIEW_RELATIVES] = { "FUNCTION", print_stack_row },
	[VIEW_GRAPH] = { "FUNCTION", print_graph_row },
	[VIEW_SLOWEST] = { "      TIME     SELF    AFTER  FUNCTION", print_slow_row },
	[VIEW_FUNCTIONS] = { "FUNCTION", print_function_row },
	[VIEW_EVENTS] = { "            TASK     PID CPU FLAGS       TIMESTAMP  FUNCTION",
			  print_event_row },
	[VIEW_ANNOTATION] = { "  SHARE  CODE", print_code_row },
};

static void print_sample_titles(const struct report *report, bool is_list)
{
	const struct unit_names *names = weight_names(report->snapshot->unit);
	int width = 12 - (int)strlen(names->heading) - 1;

	if (report->snapshot->unit == UNIT_SAMPLES)
		fprintf(report->out, "   SELF   TOTAL%s", is_list ? "   SAMPLES" : "");
	else
		fprintf(report->out, "   SELF   TOTAL %*s %s %*s %s", width, "SELF", names->heading,
			width, "TOTAL", names->heading);
	if (report->snapshot->has_calls)
		fprintf(report->out, " %11s",
			report->snapshot->has_holdings ? "BLOCKS" : names->calls_heading);
	if (report->snapshot->has_holdings)
		fprintf(report->out, " %12s", "GROWTH/s");
	fputs("  ", report->out);
}

static void print_heading(const struct report *report, bool is_proc_profile)
{
	const struct snapshot *snapshot = report->snapshot;
	enum view view = report->view->view;

	if (view == VIEW_ANNOTATION && snapshot->code.name) {
		char *subject = summary_code(snapshot);

		fprintf(report->out, "\n%s\n%s%s", subject, snapshot->code.note,
			*snapshot->code.note ? "\n" : "");
		free(subject);
	}
	fputc('\n', report->out);
	if (report_text_changes(report, NULL))
		fputs("  ", report->out);
	else if (view == VIEW_FUNCTIONS)
		fputs("       CALLS   CALLS/s  ", report->out);
	else if (view == VIEW_GRAPH)
		fprintf(report->out,
			"        CALLS   CALLS/s      AVG      P99      MAX   SELF  %s",
			snapshot->has_user_graph ? " PROBES  " : "");
	else if (VIEW_BIT(view) & SAMPLE_VIEWS && !is_proc_profile)
		print_sample_titles(report, VIEW_BIT(view) & HOT_LIST_VIEWS);
	fprintf(report->out, "%s\n",
		is_proc_profile ? "      TICKS   SHARE  PER BYTE  FUNCTION" : tables[view].heading);
}

/* The header and the rows' marks say the rest. */
static void print_event_warnings(const struct report *report)
{
	text_list warnings = report_warnings(report);

	vec_foreach(warning, &warnings)
		fprintf(report->out, "\n%s\n", *warning);
	text_list_free(&warnings);
}

static void write_text(const struct report *report)
{
	const struct status *status = &report->snapshot->statuses[report->view->source];
	const struct tree *tree = report_tree(report);
	enum view view = report->view->view;
	bool is_proc_profile = view == VIEW_SYMBOLS && report->snapshot->is_proc_profile;
	function_vec shown = { 0 };
	struct map notes = { 0 };

	if (!report->continues)
		print_summary(report->out, report->snapshot);
	if (*status->problem)
		fprintf(report->out, "\n%s: %s\n", report->view->name, status->problem);
	if (status->state == STATE_FAILED && tree_is_empty(tree))
		return;
	if (report_is_of_slow_calls(report->view) || view == VIEW_WAKERS) {
		(view == VIEW_WAKERS ? report_text_wakers : report_text_slow_calls)(report);
		return;
	}
	if (report->view->source == SOURCE_PROBES) {
		(view == VIEW_PROBED_CALLS ? report_text_probed_calls : report_text_probes)(report);
		return;
	}
	if (report->snapshot->query.focus_name && !report->snapshot->focus) {
		char *name = text_sanitize(report->snapshot->query.focus_name);

		fprintf(report->out, "\nNo sample has had '%s' in its stack so far.\n", name);
		free(name);
		return;
	}
	if (view == VIEW_EVENTS)
		print_event_warnings(report);
	print_heading(report, is_proc_profile);
	for (uint32_t row = 0; (row = report_next_row(report, row));) {
		const struct tree_node *node = tree_at(tree, row);

		if (report->row_limit && VIEW_BIT(view) & HOT_LIST_VIEWS &&
		    shown.count == report->row_limit)
			break;
		(is_proc_profile ? print_proc_profile_row
		 : view == VIEW_GRAPH && report->snapshot->before
			 ? print_stack_row
			 : tables[view].print)(report, node);
		fputc('\n', report->out);
		vec_push(&shown, node->function);
	}
	if (is_proc_profile)
		print_proc_profile_sums(report);
	if (tree_is_empty(tree) && VIEW_BIT(view) & HOT_LIST_VIEWS && report->snapshot->samples)
		fputs("\nEvery row is hidden by --image or one of the --hide options.\n",
		      report->out);
	vec_foreach(function, &shown)
		print_note(report, *function, &notes);
	if (view == VIEW_GRAPH && !report->row_limit && !report->snapshot->before)
		tree_foreach_child(root, tree, 0)
			report_text_histogram(report->out,
					      histogram_of_timing(xstrdup("Durations of"),
								  tree_at(tree, root)->timing),
					      tree_at(tree, root)->label);
	map_free(&notes);
	vec_free(&shown);
}

const struct exporter text_exporter = {
	"text", { ".txt" }, .write = write_text, .joins_views = true, .tells_of_losses = true
};
