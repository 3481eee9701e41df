/*
 * A flame graph that needs no other file. Each frame is an <svg> of its own, placed in percent, so
 * that it fits any window and clips its label even where scripts do not run.
 */
#include "format/export/report_stacks.h"
#include "model/wide_stacks.h"
#include "present/diff_columns.h"
#include "present/facts.h"
#include "present/summary.h"

#include <inttypes.h>
#include <math.h>

__asm__(".pushsection .rodata\n"
	"flame_script: .incbin \"src/format/export/report_svg.js\"\n"
	".byte 0\n"
	".popsection");
extern const char flame_script[] __attribute__((visibility("hidden")));

enum {
	ROW_HEIGHT = 17,
	HEADER_HEIGHT = 88,
	FOOTER_HEIGHT = 30,
	/* A frame with less than one part in this many is left out, or browsers would crawl. */
	NARROWEST = 20000,
	/* For the same reason that limit is raised until no more than these are left. */
	MOST_FRAMES = 100000,
	/* In a diff, the width of the larger profile. */
	DIFF_WIDTH = 1 << 30,
};

static const char style[] =
	"text{font:12px Verdana,sans-serif;fill:#000;white-space:pre}"
	"#title{font-size:16px;font-weight:bold}.fact{fill:#444}.warning{fill:#c00}"
	".frame,#reset{cursor:pointer}.frame rect{stroke:#fff;stroke-width:1}"
	".frame:hover rect{stroke:#000}.match rect{fill:#e600e6}.above{opacity:.5}"
	".gone rect{stroke:#000;stroke-dasharray:3 2}.gone text{text-decoration:line-through}"
	".hidden{display:none}#reset{text-decoration:underline}"
	"input{box-sizing:border-box;width:100%;font:12px Verdana,sans-serif}";

struct amounts {
	uint64_t before, after;
};

struct flame {
	const struct report *report;
	struct tree tree;	     /* `total` is a frame's width; its root holds the totals */
	VEC(struct amounts) amounts; /* by row */
	struct change unit_widths;   /* in a diff: of an amount of 1 on each side */
	uint64_t narrowest;
	uint32_t depth;
	double largest_change;
	bool has_narrow_frames; /* which are not drawn */
};

static void print_text(FILE *out, const char *text)
{
	for (; *text; text++) {
		/* U+FFFE and U+FFFF are valid UTF-8, but no XML. */
		if (text_starts_with(text, "\xef\xbf\xbe") ||
		    text_starts_with(text, "\xef\xbf\xbf")) {
			fputs("&#xfffd;", out);
			text += 2;
		} else if (strchr("<>&\"'", *text)) {
			fprintf(out, "&#%d;", *text);
		} else {
			fputc(*text, out);
		}
	}
}

static struct amounts amounts_of(const struct flame *flame, const struct tree_node *node)
{
	return flame->amounts.items[tree_index_of(&flame->tree, node)];
}

/* In a diff a stack is as wide as on its larger side, so that what is gone can be seen too. */
static void add_stack(void *context, const struct report_stack *stack)
{
	struct flame *flame = context;
	struct tree *tree = &flame->tree;
	uint64_t width = flame->report->snapshot->before
				 ? MAX(scale_count(stack->old.rest, flame->unit_widths.before),
				       scale_count(stack->weight.rest, flame->unit_widths.after))
				 : stack->weight.rest;
	uint32_t row = 0;

	vec_foreach(frame, &stack->frames) {
		row = (*frame)->function ? tree_function_child(tree, row, (*frame)->function)
					 : tree_child(tree, row, hash_text(0, (*frame)->label));
		tree_at(tree, row)->label = (*frame)->label;
	}
	vec_extend(&flame->amounts, tree->nodes.count);
	for (bool is_root = false; !is_root; row = tree_at(tree, row)->parent) {
		tree_at(tree, row)->total += width;
		flame->amounts.items[row].before += stack->old.rest;
		flame->amounts.items[row].after += stack->weight.rest;
		is_root = !row;
	}
}

static void add_amounts(void *context, const struct report_stack *stack)
{
	struct amounts *sums = context;

	sums->before += stack->old.rest;
	sums->after += stack->weight.rest;
}

static enum row_figure figure_of(const struct report *report)
{
	return report->view->unit == REPORT_CALLS || report->view->unit == REPORT_SUM ? ROW_CALLS
										      : ROW_TOTAL;
}

static struct change change_of(const struct flame *flame, struct amounts amounts)
{
	const struct report *report = flame->report;

	return change_of_amounts(report->snapshot, report->view->view, amounts.before,
				 amounts.after);
}

static void scale_diff(struct flame *flame)
{
	struct amounts sums = { 0 };

	report_each_stack(flame->report, add_amounts, &sums);

	struct change whole = change_of(flame, sums);
	double larger = MAX(whole.before, whole.after);
	if (larger <= 0)
		return;
	flame->unit_widths.before =
		DIFF_WIDTH * whole.before / larger * units_ratio(1, sums.before);
	flame->unit_widths.after = DIFF_WIDTH * whole.after / larger * units_ratio(1, sums.after);
	/* A change of under a hundredth of all stays pale, even if it is the largest. */
	flame->largest_change = larger / 100;
}

static bool is_drawn(const struct flame *flame, const struct tree_node *node)
{
	return node->total >= flame->narrowest;
}

static bool is_gone(const struct flame *flame, const struct tree_node *node)
{
	return !amounts_of(flame, node).after;
}

/* Warm for user code, blue for the kernel, green for a JIT. In a diff red grew and blue shrank. */
static void print_colour(const struct flame *flame, const struct tree_node *node)
{
	const struct function *function = node->function;
	unsigned shade = (unsigned)(hash_text(0, node->label) % 24);
	unsigned hue = 14 + shade * 3 / 2, saturation = 90, lightness = 62 + shade / 3;

	if (flame->report->snapshot->before) {
		struct change change = change_of(flame, amounts_of(flame, node));
		double size = change.is_noise ? 0 : change_size(change);

		hue = size > 0 ? 0 : 220;
		lightness = 92 - (unsigned)(34 * fabs(size) / flame->largest_change);
		saturation = lightness == 92 ? 0 : 100;
	} else if (!function || function->flags & FUNCTION_MARKER) {
		saturation = 0;
		lightness = 80;
	} else if (function->flags & FUNCTION_INLINED) {
		lightness = 82;
	}
	if (!flame->report->snapshot->before && function && function->image->kind == IMAGE_KERNEL)
		hue = 190 + shade;
	if (!flame->report->snapshot->before && function &&
	    (function->image->kind == IMAGE_JIT || function_is_in_script(function)))
		hue = 95 + shade;
	fprintf(flame->report->out, "hsl(%u,%u%%,%u%%)", hue, saturation, lightness);
}

/* The caller frees it. */
static char *describe_amount(const struct flame *flame, const struct tree_node *node)
{
	const struct report *report = flame->report;
	const char *unit = report->view->unit ? report_unit_name(report)
					      : weight_names(report->snapshot->unit)->noun;
	uint64_t count = report_count(report, report->snapshot, node->total);
	bool is_time = report_unit(report) == REPORT_NS;

	if (report->snapshot->before)
		return diff_phrase(report->snapshot, report->view->view, figure_of(report),
				   change_of(flame, amounts_of(flame, node)));
	return xasprintf("%s%s%s, %s",
			 is_time ? units_duration(count).text : units_count(count).text,
			 is_time ? "" : " ", is_time ? "" : unit,
			 units_share(node->total, tree_at(&flame->tree, 0)->total).text);
}

static void print_tooltip(const struct flame *flame, const struct tree_node *node)
{
	const struct report *report = flame->report;
	char *amount = describe_amount(flame, node);

	print_text(report->out, node->label);
	fprintf(report->out, "%s (%s%s", summary_inline_mark(node->function),
		is_gone(flame, node) ? "gone; " : "",
		report->snapshot->estimated[report->view->source] ? "~" : "");
	print_text(report->out, amount);
	fputs(node->image && *node->image->name ? ") in " : ")", report->out);
	print_text(report->out, node->image ? node->image->name : "");
	free(amount);
}

static void print_frame(const struct flame *flame, const struct tree_node *node, uint64_t start)
{
	double scale = 100.0 / (double)tree_at(&flame->tree, 0)->total;
	FILE *out = flame->report->out;

	fprintf(out,
		"<g class=\"frame%s\" data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64
		"\" data-depth=\"%u\"><title>",
		is_gone(flame, node) ? " gone" : "", start, node->total, node->depth);
	print_tooltip(flame, node);
	fprintf(out,
		"</title><svg x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\"><rect "
		"width=\"100%%\" height=\"100%%\" fill=\"",
		(double)start * scale, HEADER_HEIGHT + (flame->depth - node->depth) * ROW_HEIGHT,
		(double)node->total * scale, ROW_HEIGHT);
	print_colour(flame, node);
	fputs("\"/><text x=\"4\" y=\"12.5\">", out);
	print_text(out, node->label);
	fputs("</text></svg></g>\n", out);
}

static void print_frames(const struct flame *flame)
{
	uint64_t *next_start =
		xcalloc((size_t)flame->depth + 3, sizeof(*next_start)); /* by depth */
	uint32_t row = 0;
	bool drawn;

	do {
		const struct tree_node *node = tree_at(&flame->tree, row);

		next_start[node->depth + 1] = next_start[node->depth];
		if ((drawn = is_drawn(flame, node)))
			print_frame(flame, node, next_start[node->depth]);
		next_start[node->depth] += node->total;
	} while ((row = tree_next(&flame->tree, row, drawn)));
	free(next_start);
}

static void print_fact(FILE *out, const char *text, bool is_warning)
{
	fprintf(out, "<tspan class=\"%s\">", is_warning ? "warning" : "fact");
	print_text(out, text);
	fputs("   </tspan>", out);
}

static void print_diff_legend(const struct flame *flame)
{
	uint64_t gone = 0;

	vec_foreach(node, &flame->tree.nodes)
		if (is_gone(flame, node) && !is_gone(flame, tree_at(&flame->tree, node->parent)))
			gone += amounts_of(flame, node).before;
	print_fact(flame->report->out,
		   "Red grew, blue shrank, and grey is no more than noise. A stack is as wide as "
		   "it was "
		   "before or is now, whichever is more.",
		   false);
	if (!gone)
		return;

	char *text =
		xasprintf("%s of the old profile is in stacks that are gone, which are struck out.",
			  units_share(gone, flame->amounts.items[0].before).text);
	print_fact(flame->report->out, text, false);
	free(text);
}

static void print_gaps(const struct flame *flame)
{
	const struct report *report = flame->report;
	/* Those of samples are among the facts. */
	text_list gaps = report->view->source == SOURCE_SAMPLING ? (text_list){ 0 }
								 : report_warnings(report);

	if (flame->has_narrow_frames)
		vec_push(&gaps, xasprintf("Frames under %.2g%% are not drawn or searched; their "
					  "callers include them.",
					  MAX(100.0 / NARROWEST,
					      100 * units_ratio(flame->narrowest,
								tree_at(&flame->tree, 0)->total))));
	vec_foreach(gap, &gaps)
		print_fact(report->out, *gap, true);
	text_list_free(&gaps);
}

static void print_header(const struct flame *flame)
{
	const struct report *report = flame->report;
	fact_vec facts = facts_of(report->snapshot);

	fprintf(report->out,
		"<text id=\"title\" x=\"10\" y=\"22\">%s graph: %s</text>\n<text x=\"10\" "
		"y=\"42\">",
		report->snapshot->before ? "Differential flame" : "Flame", report->view->name);
	vec_foreach(fact, &facts)
		print_fact(report->out, fact->text, fact->is_warning);
	fputs("</text>\n<text x=\"10\" y=\"60\">", report->out);
	if (report->snapshot->before)
		print_diff_legend(flame);
	if (!tree_at(&flame->tree, 0)->total)
		print_fact(report->out, "There is nothing to draw.", true);
	print_gaps(flame);
	vec_foreach(note, &report->notes)
		print_fact(report->out, *note, true);
	fputs("</text>\n<text id=\"reset\" class=\"hidden\" x=\"10\" y=\"80\">Reset zoom</text>\n"
	      "<text id=\"matched\" x=\"99%\" y=\"80\" text-anchor=\"end\"></text>\n"
	      "<foreignObject x=\"79%\" y=\"4\" width=\"20%\" height=\"26\">"
	      "<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" placeholder=\"Search "
	      "(/)\"/>"
	      "</foreignObject>\n",
	      report->out);
	facts_free(&facts);
}

static void choose_frames(struct flame *flame)
{
	const struct snapshot *snapshot = flame->report->snapshot;
	u64_vec widths = { 0 };
	uint64_t without_row = snapshot->narrowest_frame;

	if (snapshot->before)
		without_row = MAX(
			scale_count(without_row, flame->unit_widths.after),
			scale_count(snapshot->before->narrowest_frame, flame->unit_widths.before));
	vec_foreach(node, &flame->tree.nodes)
		vec_push(&widths, node->total);
	flame->narrowest = widths_find_cut(
		&widths, MAX(tree_at(&flame->tree, 0)->total / NARROWEST, without_row),
		MOST_FRAMES);
	flame->has_narrow_frames = snapshot->narrowest_frame > 1;
	vec_free(&widths);
	vec_foreach(node, &flame->tree.nodes) {
		flame->has_narrow_frames |= node->total && !is_drawn(flame, node);
		if (!is_drawn(flame, node))
			continue;
		flame->depth = MAX(flame->depth, node->depth);
		if (snapshot->before)
			flame->largest_change =
				MAX(flame->largest_change,
				    fabs(change_size(change_of(flame, amounts_of(flame, node)))));
	}
}

static void write_svg(const struct report *report)
{
	struct flame flame = { .report = report };
	const struct tree *rows = report_tree(report);

	vec_push(&flame.tree.nodes, { .label = "all" });
	vec_extend(&flame.amounts, 1);
	if (report->snapshot->before)
		scale_diff(&flame);
	report_each_stack(report, add_stack, &flame);
	/* Stacks of which not even the root has a row. */
	if (report->view->view == VIEW_STACKS && rows->nodes.count)
		add_stack(&flame, &(struct report_stack){ .weight.rest = tree_at(rows, 0)->total });
	tree_sort(&flame.tree, tree_by_label);
	choose_frames(&flame);

	unsigned height = HEADER_HEIGHT + (flame.depth + 1) * ROW_HEIGHT + FOOTER_HEIGHT;
	fprintf(report->out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n"
		"<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		height, style);
	print_header(&flame);
	fputs("<svg id=\"frames\" x=\"1%\" width=\"98%\">\n", report->out);
	print_frames(&flame);
	fprintf(report->out,
		"</svg>\n<text id=\"details\" x=\"10\" "
		"y=\"%u\"></text>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
		height - FOOTER_HEIGHT / 3, flame_script);
	tree_free(&flame.tree);
	vec_free(&flame.amounts);
}

const struct exporter svg_exporter = { "svg",
				       { ".svg" },
				       .write = write_svg,
				       .detail.most_frames = MOST_FRAMES,
				       .is_of_stacks = true,
				       .tells_of_losses = true };
