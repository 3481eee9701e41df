#include "format/export/report_slow.h"

#include "present/slow_words.h"
#include "present/summary.h"

enum {
	/* The rest is summed up in a line. JSON has it all. */
	MOST_CAUSES = 6,
	MOST_PARTS = 3,
	FIGURES_WIDTH = 19,
};

/* Frees the text. */
static void print_line(FILE *out, int indent, const char *before, char *text)
{
	fprintf(out, "%*s%s%s\n", indent, "", before, text);
	free(text);
}

static void print_share(FILE *out, uint64_t time, uint64_t whole)
{
	fprintf(out, "%8s %9s ", units_share(time, whole).text, units_duration(time).text);
}

static void print_waker(FILE *out, int indent, const struct part_figures *part)
{
	char *waker = slow_words_waker(part), *heading = xasprintf("ended by %s: ", waker);

	print_line(out, indent, heading, slow_words_stack(part->waker_stack, "<-"));
	free(heading);
	free(waker);
}

static void print_cause(FILE *out, const struct slow_figures *figures,
			const struct cause_figures *cause)
{
	print_share(out, cause->time, figures->duration);
	print_line(out, 1, "", slow_words_cause(cause, !figures->call));
	for (size_t i = 0; i < MIN(cause->part_count, MOST_PARTS); i++) {
		const struct part_figures *part = &cause->parts[i];

		if (cause->part_count > 1)
			print_share(out, part->time, figures->duration);
		print_line(out, cause->part_count > 1 ? 3 : FIGURES_WIDTH + 3, "",
			   slow_words_stack(part->stack, "<-"));
		if (part->waker)
			print_waker(out, FIGURES_WIDTH + 5, part);
	}
	if (cause->part_count > MOST_PARTS)
		fprintf(out, "%*sand %zu more stack%s\n", FIGURES_WIDTH + 3, "",
			cause->part_count - MOST_PARTS,
			units_plural(cause->part_count - MOST_PARTS));
}

static void print_whole(FILE *out, const struct tree_node *node)
{
	const struct slow_figures *figures = node->slow->figures;
	uint64_t rest = 0;

	fputc('\n', out);
	if (!figures->call)
		fprintf(out, "%s: ", node->label);
	print_line(out, 0, "", slow_words_verdict(figures));
	if (figures->call)
		print_line(out, 2, "", slow_words_call(node));
	for (size_t i = 0; i < figures->cause_count; i++) {
		if (i < MOST_CAUSES)
			print_cause(out, figures, &figures->causes[i]);
		else
			rest += figures->causes[i].time;
	}
	if (rest) {
		print_share(out, rest, figures->duration);
		fprintf(out, " in %zu more place%s\n", figures->cause_count - MOST_CAUSES,
			units_plural(figures->cause_count - MOST_CAUSES));
	}
}

void report_text_slow_calls(const struct report *report)
{
	enum {
		CALLS_IN_A_BATCH = 5
	};
	const struct tree *tree = report_tree(report);
	text_list gaps = report_warnings(report);
	size_t count = 0;

	if (tree_is_empty(tree)) {
		char *none = slow_words_none(report->snapshot);

		fprintf(report->out, "\n%s.\n", none);
		free(none);
	}
	tree_foreach_child(row, tree, 0)
		if (!report->row_limit || count++ < CALLS_IN_A_BATCH)
			print_whole(report->out, tree_at(tree, row));
	if (count > CALLS_IN_A_BATCH)
		fprintf(report->out, "\nand %zu more\n", count - CALLS_IN_A_BATCH);
	vec_foreach(gap, &gaps)
		fprintf(report->out, "\n%s\n", *gap);
	text_list_free(&gaps);
}

void report_text_wakers(const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	const struct tree *tree = report_tree(report);
	size_t count = 0;

	fputs("\n   SHARE      TIME       WAITS  WAITING STACK, AND WHO ENDS THE WAIT\n",
	      report->out);
	tree_foreach_child(row, tree, 0) {
		const struct part_figures *part = tree_at(tree, row)->slow->part;

		if (report->row_limit && count++ == report->row_limit)
			break;

		int width = fprintf(report->out, "%8s %9s %11s  ",
				    units_share(part->time, snapshot->samples).text,
				    summary_amount(snapshot, part->time).text,
				    summary_weighed_calls(snapshot, part->count).text);
		print_line(report->out, 0, "", slow_words_stack(part->stack, "<-"));
		print_waker(report->out, width + 2, part);
	}
}
