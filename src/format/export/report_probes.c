#include "format/export/report_probes.h"

#include "format/export/report_changes.h"
#include "model/probe_spec.h"
#include "present/probe_figures.h"
#include "present/slow_words.h"
#include "present/summary.h"

enum {
	BAR_WIDTH = 40,
	DEEPEST_INDENT = 60,
	/* The busiest stacks get histograms of their own. */
	STACKS_WITH_HISTOGRAMS = 3,
};

void report_text_histogram(FILE *out, struct histogram histogram, const char *subject)
{
	fprintf(out, "\n%s %s\n", histogram.title, subject);
	vec_foreach(bar, &histogram.bars) {
		fprintf(out, "  %*s %11s  ", histogram_label_width(&histogram), bar->label,
			units_marked(histogram.mark, units_count(bar->calls)).text);
		for (int left = histogram_bar_length(&histogram, bar, BAR_WIDTH); left; left--)
			fputc('=', out);
		fputc('\n', out);
	}
	histogram_free(&histogram);
}

static void append_frame(text_buffer *text, const struct tree_node *frame)
{
	char *place = summary_frame_line(frame);

	text_append(text, "%s<- %s%s%s", text->count ? " " : "", frame->label,
		    summary_inline_mark(frame->function), place);
	free(place);
}

/* The frames below a stack or a call. The caller frees it. */
static char *callers_of(const struct tree *tree, uint32_t row)
{
	text_buffer text = { 0 };

	tree_foreach_child(frame, tree, row)
		append_frame(&text, tree_at(tree, frame));
	return text_finish(&text);
}

/* The titles, if there is no node. */
static void print_figures(const struct report *report, const struct tree_node *node)
{
	const struct probe_figures *figures = node ? node->probe : NULL;
	uint32_t measures = report->snapshot->probe_measures;
	uint64_t all = node ? tree_top_of(report_tree(report), node)->calls : 0;

	if (report_text_changes(report, node))
		return;
#define CELL(size, title, figure) fprintf(report->out, " %*s", size, node ? (figure).text : title)
	if (measures & MEASURE_TIME)
		fprintf(report->out, "%1s", node ? timing_marker(figures->totals.timing.max) : "");
	CELL(6, "SHARE", node->depth > 1 ? units_share(node->calls, all) : (struct figure){ "" });
	CELL(9, "CALLS/s", summary_rate(node));
	CELL(12, "CALLS", summary_calls(node));
	if (measures & MEASURE_SUM) {
		CELL(12, "SUM/s", probe_figure_sum_rate(figures));
		CELL(15, "SUM", probe_figure_sum(figures));
	}
	if (measures & MEASURE_TIME) {
		CELL(8, "AVG", summary_durations(&figures->totals.timing, "").average);
		CELL(8, "P99", summary_durations(&figures->totals.timing, "").p99);
		CELL(8, "MAX", summary_durations(&figures->totals.timing, "").max);
	}
}

static void print_row(const struct report *report, uint32_t row)
{
	const struct tree *tree = report_tree(report);
	const struct tree_node *node = tree_at(tree, row);
	const struct probe *probe = &node->probe->probe;
	char *outcomes =
		report->snapshot->before ? xstrdup("") : probe_figure_outcomes(node->probe);
	const struct function *key = node->probe->key;
	text_buffer name = { 0 };

	if (key) {
		char *words = slow_words_key(key->name, key->flags & FUNCTION_NUMBER);

		text_append(&name, "%s", words);
		free(words);
	}
	if (node->depth == 1)
		text_append(&name, "%s%s  (%s%s%s%s)", node->label, probe_spec_clauses(probe->spec),
			    node->image->name, probe->state == STATE_PAUSED ? "; paused" : "",
			    *probe->note ? "; " : "", probe->note);
	else if (report->view->view == VIEW_PROBES)
		tree_foreach_child(frame, tree, row)
			append_frame(&name, tree_at(tree, frame));
	else if (!key)
		append_frame(&name, node);
	print_figures(report, node);
	fprintf(report->out, "  %*s%s", 2 * MIN((int)node->depth - 1, DEEPEST_INDENT), "",
		name.items);
	fprintf(report->out, *outcomes ? "  (%s)\n" : "%s\n", outcomes);
	vec_free(&name);
	free(outcomes);
}

static void print_histograms(const struct report *report, const struct tree_node *node,
			     const char *subject)
{
	histogram_vec histograms = probe_figure_histograms(node->probe);

	vec_foreach(histogram, &histograms)
		report_text_histogram(report->out, *histogram, subject);
	vec_free(&histograms);
}

/* `row` has the callers below it, and the function at its top. */
static void print_call(const struct report *report, const struct call_figures *call, uint32_t row)
{
	const struct tree *tree = report_tree(report);
	char *text = call_figure_text(call, tree_top_of(tree, tree_at(tree, row))->label);
	char *callers = callers_of(tree, row);

	fprintf(report->out, "%12s  %-16s %7u  %s %s\n", units_seconds(call->time, 6).text,
		call->comm, call->tid, text, callers);
	free(text);
	free(callers);
}

#define CALLS_HEADING "        TIME  TASK                 TID  CALL\n"

struct listed_call {
	const struct call_figures *call;
	uint32_t stack;
};

static int by_time(const void *left, const void *right)
{
	const struct listed_call *a = left, *b = right;

	return COMPARE(a->call->time, b->call->time);
}

static void print_latest_calls(const struct report *report, uint32_t probe)
{
	const struct tree *tree = report_tree(report);
	VEC(struct listed_call) calls = { 0 };

	tree_foreach_child(stack, tree, probe)
		for (const struct call_figures *call = tree_at(tree, stack)->probe->latest; call;
		     call = call->earlier)
			vec_push(&calls, { call, stack });
	vec_sort(&calls, by_time);
	if (calls.count)
		fprintf(report->out, "\nLatest calls of %s\n" CALLS_HEADING,
			tree_at(tree, probe)->label);
	vec_foreach(listed, &calls)
		print_call(report, listed->call, listed->stack);
	vec_free(&calls);
}

static void print_details(const struct report *report, uint32_t probe)
{
	const struct tree *tree = report_tree(report);
	const struct tree_node *node = tree_at(tree, probe);
	char *subject = xasprintf("in %s", node->label);
	size_t stacks = 0;

	print_histograms(report, node, subject);
	tree_foreach_child(stack, tree, probe) {
		if (stacks++ == STACKS_WITH_HISTOGRAMS ||
		    !tree_next_sibling(tree, node->first_child))
			break;

		const struct function *key = tree_at(tree, stack)->probe->key;
		char *words = key ? slow_words_key(key->name, key->flags & FUNCTION_NUMBER) : NULL;
		char *callers = callers_of(tree, stack),
		     *path = xasprintf("%s %s%s%s", subject, words ?: "", key ? " " : "", callers);
		print_histograms(report, tree_at(tree, stack), path);
		free(words);
		free(callers);
		free(path);
	}
	print_latest_calls(report, probe);
	free(subject);
}

void report_text_probes(const struct report *report)
{
	const struct tree *tree = report_tree(report);

	fputc('\n', report->out);
	print_figures(report, NULL);
	fputs("  FUNCTION\n", report->out);
	for (uint32_t row = 0; (row = report_next_row(report, row));)
		if (tree_at(tree, row)->probe)
			print_row(report, row);
	if (report->view->view == VIEW_PROBES && !report->snapshot->before)
		tree_foreach_child(probe, tree, 0)
			print_details(report, probe);
}

void report_text_probed_calls(const struct report *report)
{
	const struct tree *tree = report_tree(report);

	fputs("\n" CALLS_HEADING, report->out);
	if (tree_is_empty(tree))
		fprintf(report->out, "\n%s\n", probe_figure_why_no_calls(report->snapshot));
	tree_foreach_child(row, tree, 0)
		print_call(report, tree_at(tree, row)->probed_call, row);
}
