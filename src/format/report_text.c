#include "base/clock.h"
#include "format/report.h"
#include "model/catalog.h"
#include "model/summary.h"

enum {
	LINE_WIDTH = 100,
	BAR_WIDTH = 40,
	DEEPEST_INDENT = 60
};

typedef void row_printer(const struct report *report, const struct tree_node *node);

void report_text_summary(FILE *out, const struct snapshot *snapshot)
{
	fact_vec facts = summary_facts(snapshot);
	int column = fprintf(out, "functop");

	vec_foreach(fact, &facts) {
		if (fact->starts_line || column + (int)strlen(fact->text) > LINE_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%s%s", column ? "   " : "", fact->text);
	}
	fputc('\n', out);
	summary_free(&facts);
}

static void print_shares(const struct report *report, const struct tree_node *node)
{
	uint64_t samples = report->snapshot->samples;

	fprintf(report->out, "%7s %7s", units_share(node->self, samples).text,
		units_share(node->total, samples).text);
}

static void print_indented_name(const struct report *report, const struct tree_node *node)
{
	int depth = (int)node->depth - (report->view->branch ? 2 : 1);

	fprintf(report->out, "  %*s", 2 * MIN(depth, DEEPEST_INDENT), "");
	if (depth > DEEPEST_INDENT)
		fprintf(report->out, "(%d) ", depth);
	fprintf(report->out, "%s%s", node->label, summary_inline_mark(node->function));
}

static void print_hot_row(const struct report *report, const struct tree_node *node)
{
	print_shares(report, node);
	fprintf(report->out, " %9s  ", units_count(node->self).text);
	if (node->function)
		fprintf(report->out, "%-20s  %s", node->image->name, node->label);
	else if (node->image)
		fputs(node->label, report->out);
	else if (report->view->view == VIEW_THREADS)
		fprintf(report->out, "%7u %7u  %s", node->task->pid, node->task->tid, node->label);
	else
		fprintf(report->out, "%7u  %-16s %s", node->task->pid, node->label,
			node->task->cgroup);
}

static void print_stack_row(const struct report *report, const struct tree_node *node)
{
	print_shares(report, node);
	print_indented_name(report, node);
}

static void print_graph_row(const struct report *report, const struct tree_node *node)
{
	char *markers = summary_markers(node->timing);

	fprintf(report->out, "%1s %11s %9s %8s %8s %8s %6s", timing_marker(node->timing->max),
		summary_calls(node).text, summary_rate(node).text,
		units_duration(node->total / node->calls).text,
		units_duration(timing_percentile(node->timing, 99)).text,
		units_duration(node->timing->max).text, units_share(node->self, node->total).text);
	print_indented_name(report, node);
	fprintf(report->out, *markers ? "  (%s)" : "%s", markers);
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
	fprintf(report->out, "%12s %9s  %s%s", summary_calls(node).text, summary_rate(node).text,
		node->depth > 1 ? "  <- " : "", node->label);
}

static void print_event_row(const struct report *report, const struct tree_node *node)
{
	const struct function_hit *hit = &node->hit->event;

	fprintf(report->out, "%16s %7u %3u %5s %15.6f  %s <- %s", hit->comm, hit->tid, hit->cpu,
		hit->context, (double)hit->kernel_time / SECOND, node->label,
		node->hit->caller->name);
}

static void print_probe_row(const struct report *report, const struct tree_node *node)
{
	const struct tree *tree = report_tree(report);

	fprintf(report->out, "%7s %9s %12s  ",
		node->depth > 1 ? units_share(node->calls, tree_at(tree, node->parent)->calls).text
				: "",
		summary_rate(node).text, summary_calls(node).text);
	if (node->depth == 1)
		fprintf(report->out, "%s  (%s%s%s)", node->label, node->image->name,
			*node->probe->note ? "; " : "", node->probe->note);
	for (uint32_t frame = node->depth > 1 ? node->first_child : 0; frame;
	     frame = tree_at(tree, frame)->next_sibling)
		fprintf(report->out, "%s<- %s%s", frame == node->first_child ? "  " : " ",
			tree_at(tree, frame)->label,
			summary_inline_mark(tree_at(tree, frame)->function));
}

static void print_histogram(const struct report *report, const struct tree_node *root)
{
	timing_bar_vec bars = timing_bars(root->timing);
	uint64_t tallest = 1;

	vec_foreach(bar, &bars)
		tallest = MAX(tallest, bar->calls);
	fprintf(report->out, "\nDurations of %s\n", root->label);
	vec_foreach(bar, &bars) {
		fprintf(report->out, "%19s %11s  ", summary_bar_range(bar).text,
			units_marked(summary_count_mark(root->flags), units_count(bar->calls))
				.text);
		for (uint64_t i = 0;
		     i < BAR_WIDTH && (double)i < (double)bar->calls / (double)tallest * BAR_WIDTH;
		     i++)
			fputc('=', report->out);
		fputc('\n', report->out);
	}
	vec_free(&bars);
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
	const char *heading;
	row_printer *print;
	uint32_t deepest; /* 0 is no limit */
} tables[VIEW_COUNT] = {
	[VIEW_SYMBOLS] = { "   SELF   TOTAL   SAMPLES  IMAGE                 SYMBOL", print_hot_row,
			   1 },
	[VIEW_IMAGES] = { "   SELF   TOTAL   SAMPLES  IMAGE", print_hot_row, 1 },
	[VIEW_PROCESSES] = { "   SELF   TOTAL   SAMPLES      PID  COMMAND          CGROUP",
			     print_hot_row, 1 },
	[VIEW_THREADS] = { "   SELF   TOTAL   SAMPLES      PID     TID  THREAD", print_hot_row, 1 },
	[VIEW_STACKS] = { "   SELF   TOTAL  FUNCTION", print_stack_row, 0 },
	[VIEW_RELATIVES] = { "   SELF   TOTAL  FUNCTION", print_stack_row, 0 },
	[VIEW_GRAPH] = { "        CALLS   CALLS/s      AVG      P99      MAX   SELF  FUNCTION",
			 print_graph_row, 0 },
	[VIEW_SLOWEST] = { "      TIME     SELF    AFTER  FUNCTION", print_slow_row, 0 },
	[VIEW_FUNCTIONS] = { "       CALLS   CALLS/s  FUNCTION", print_function_row, 0 },
	[VIEW_EVENTS] = { "            TASK     PID CPU FLAGS       TIMESTAMP  FUNCTION",
			  print_event_row, 0 },
	[VIEW_PROBES] = { "  SHARE   CALLS/s        CALLS  FUNCTION", print_probe_row, 2 },
};

void report_text(const struct report *report)
{
	const struct status *status = &report->snapshot->statuses[report->view->source];
	const struct tree *tree = report_tree(report);
	enum view view = report->view->view;
	function_vec shown = { 0 };
	struct map notes = { 0 };

	if (*status->problem)
		fprintf(report->out, "\n%s: %s\n", report->view->name, status->problem);
	if (status->state == STATE_FAILED && tree_is_empty(tree))
		return;
	fprintf(report->out, "\n%s\n", tables[view].heading);
	for (uint32_t row = 0; (row = report_next_row(report, row));) {
		const struct tree_node *node = tree_at(tree, row);

		if (report->row_limit && tables[view].deepest == 1 &&
		    shown.count == report->row_limit)
			break;
		if (tables[view].deepest && node->depth > tables[view].deepest)
			continue;
		tables[view].print(report, node);
		fputc('\n', report->out);
		vec_push(&shown, node->function);
	}
	vec_foreach(function, &shown)
		print_note(report, *function, &notes);
	if (view == VIEW_GRAPH && !report->row_limit)
		tree_foreach_child(root, tree, 0)
			print_histogram(report, tree_at(tree, root));
	map_free(&notes);
	vec_free(&shown);
}
