/*
 * A flame graph that needs no other file. Each frame is an <svg> of its own, placed in percent, so
 * that it fits any window and clips its label even where scripts do not run.
 */
#include "format/export/report_stacks.h"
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
};

static const char style[] =
	"text{font:12px Verdana,sans-serif;fill:#000;white-space:pre}"
	"#title{font-size:16px;font-weight:bold}.fact{fill:#444}.warning{fill:#c00}"
	".frame,#reset{cursor:pointer}.frame rect{stroke:#fff;stroke-width:1}"
	".frame:hover rect{stroke:#000}.match rect{fill:#e600e6}.above{opacity:.5}"
	".hidden{display:none}#reset{text-decoration:underline}"
	"input{box-sizing:border-box;width:100%;font:12px Verdana,sans-serif}";

struct flame {
	const struct report *report;
	struct tree tree; /* its root holds the totals */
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

static void add_stack(void *context, const struct report_stack *stack)
{
	struct tree *tree = context;
	uint32_t row = 0;

	vec_foreach(frame, &stack->frames) {
		row = (*frame)->function ? tree_function_child(tree, row, (*frame)->function)
					 : tree_child(tree, row, hash_text(0, (*frame)->label));
		tree_at(tree, row)->label = (*frame)->label;
	}
	for (bool is_root = false; !is_root; row = tree_at(tree, row)->parent) {
		tree_at(tree, row)->total += stack->rest;
		tree_at(tree, row)->old_total += stack->old_rest;
		is_root = !row;
	}
}

static bool is_drawn(const struct flame *flame, const struct tree_node *node)
{
	return node->total && node->total >= tree_at(&flame->tree, 0)->total / NARROWEST;
}

static double change_of(const struct flame *flame, const struct tree_node *node)
{
	return snapshot_change(flame->report->snapshot, node->old_total, node->total);
}

/* Warm for user code, blue for the kernel, green for a JIT. In a diff red grew and blue shrank. */
static void print_colour(const struct flame *flame, const struct tree_node *node)
{
	const struct function *function = node->function;
	unsigned shade = (unsigned)(hash_text(0, node->label) % 24);
	unsigned hue = 14 + shade * 3 / 2, saturation = 90, lightness = 62 + shade / 3;

	if (flame->report->snapshot->is_diff) {
		hue = change_of(flame, node) > 0 ? 0 : 220;
		lightness =
			92 - (unsigned)(34 * fabs(change_of(flame, node)) / flame->largest_change);
		saturation = lightness == 92 ? 0 : 100;
	} else if (!function || function->flags & FUNCTION_MARKER) {
		saturation = 0;
		lightness = 80;
	} else if (function->flags & FUNCTION_INLINED) {
		lightness = 82;
	}
	if (!flame->report->snapshot->is_diff && function && function->image->kind == IMAGE_KERNEL)
		hue = 190 + shade;
	if (!flame->report->snapshot->is_diff && function &&
	    (function->image->kind == IMAGE_JIT || function_is_in_script(function)))
		hue = 95 + shade;
	fprintf(flame->report->out, "hsl(%u,%u%%,%u%%)", hue, saturation, lightness);
}

static void print_tooltip(const struct flame *flame, const struct tree_node *node)
{
	const struct report *report = flame->report;
	const struct tree_node *root = tree_at(&flame->tree, 0);
	const char *unit = report->view->unit ? report_unit_name(report)
					      : weight_names(report->snapshot->unit)->noun;
	bool is_time = report_unit(report) == REPORT_NS;
	const char *mark = report->snapshot->estimated[report->view->source] ? "~" : "";

	print_text(report->out, node->label);
	fprintf(report->out, "%s (%s%s%s%s, ", summary_inline_mark(node->function), mark,
		is_time ? units_duration(node->total).text : units_count(node->total).text,
		is_time ? "" : " ", is_time ? "" : unit);
	print_text(report->out, units_share(node->total, root->total).text);
	if (report->snapshot->is_diff) {
		fputs(", was ", report->out);
		print_text(report->out, units_share(node->old_total, root->old_total).text);
		fprintf(report->out, ", %s", summary_change(change_of(flame, node)).text);
	}
	fputs(node->image && *node->image->name ? ") in " : ")", report->out);
	print_text(report->out, node->image ? node->image->name : "");
}

static void print_frame(const struct flame *flame, const struct tree_node *node, uint64_t start)
{
	double scale = 100.0 / (double)tree_at(&flame->tree, 0)->total;
	FILE *out = flame->report->out;

	fprintf(out,
		"<g class=\"frame\" data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64
		"\" data-depth=\"%u\"><title>",
		start, node->total, node->depth);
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

/* Widths are those of the new profile, so what only the old one has cannot be seen. */
static void print_diff_legend(const struct flame *flame)
{
	uint64_t gone = 0;

	vec_foreach(node, &flame->tree.nodes)
		if (!node->total && tree_at(&flame->tree, node->parent)->total)
			gone += node->old_total;
	print_fact(flame->report->out, "Widths are the new shares; red grew and blue shrank.",
		   false);
	if (!gone)
		return;

	char *text = xasprintf(
		"%s of the old samples are in stacks that are gone; swap the files to see them.",
		units_share(gone, tree_at(&flame->tree, 0)->old_total).text);
	print_fact(flame->report->out, text, true);
	free(text);
}

static void print_gaps(const struct flame *flame)
{
	const struct report *report = flame->report;
	/* Those of samples are among the facts. */
	text_list gaps = report->view->source == SOURCE_SAMPLING ? (text_list){ 0 }
								 : report_warnings(report);

	if (flame->has_narrow_frames)
		vec_push(&gaps, xasprintf("Frames under %g%% are not drawn or searched; their "
					  "callers include them.",
					  100.0 / NARROWEST));
	vec_foreach(gap, &gaps)
		print_fact(report->out, *gap, true);
	text_list_free(&gaps);
}

static void print_header(const struct flame *flame)
{
	const struct report *report = flame->report;
	fact_vec facts = summary_facts(report->snapshot);

	fprintf(report->out,
		"<text id=\"title\" x=\"10\" y=\"22\">%s graph: %s</text>\n<text x=\"10\" "
		"y=\"42\">",
		report->snapshot->is_diff ? "Differential flame" : "Flame", report->view->name);
	vec_foreach(fact, &facts)
		print_fact(report->out, fact->text, fact->is_warning);
	fputs("</text>\n<text x=\"10\" y=\"60\">", report->out);
	if (report->snapshot->is_diff)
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
	summary_free(&facts);
}

static void write_svg(const struct report *report)
{
	/* Under one percentage point, a change is mostly noise and stays pale. */
	struct flame flame = { report, .largest_change = 0.01 };

	vec_push(&flame.tree.nodes, { .label = "all" });
	report_each_stack(report, add_stack, &flame.tree);
	tree_sort(&flame.tree, tree_by_label);
	vec_foreach(node, &flame.tree.nodes) {
		flame.has_narrow_frames |= node->total && !is_drawn(&flame, node);
		if (!is_drawn(&flame, node))
			continue;
		flame.depth = MAX(flame.depth, node->depth);
		flame.largest_change = MAX(flame.largest_change, fabs(change_of(&flame, node)));
	}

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
}

const struct exporter svg_exporter = {
	"svg", { ".svg" }, .write = write_svg, .is_of_stacks = true, .tells_of_losses = true
};
