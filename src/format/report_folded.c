/* `root;...;leaf count`, as the flame graph scripts read it. */
#include "format/report.h"

#include <ctype.h>
#include <inttypes.h>

static const char *frame_suffix(const struct function *function)
{
	if (!function)
		return "";
	if (function->flags & FUNCTION_INLINED)
		return "_[i]";
	return function->image->kind == IMAGE_KERNEL ? "_[k]"
	       : function->image->kind == IMAGE_JIT  ? "_[j]"
						     : "";
}

/* The format has no escapes. A name that ends in a space and a number would read as a count. */
static void print_name(FILE *out, const char *name)
{
	size_t length = strlen(name), number = length;

	while (number && (isdigit((uint8_t)name[number - 1]) || name[number - 1] == '.'))
		number--;
	for (size_t i = 0; i < length; i++)
		fputc(name[i] == ';'			  ? ':'
		      : name[i] == ' ' && i + 1 == number ? '_'
							  : name[i],
		      out);
}

static void print_line(FILE *out, const struct tree *tree, u32_vec rows, uint64_t count)
{
	for (size_t i = 0; i < rows.count; i++) {
		const struct tree_node *node = tree_at(tree, rows.items[i]);

		fputs(i ? ";" : "", out);
		print_name(out, node->label);
		fputs(frame_suffix(node->function), out);
	}
	fprintf(out, " %" PRIu64 "\n", count);
	vec_free(&rows);
}

bool report_folded(const struct report *report)
{
	enum view view = report->view->view;
	struct report source = *report;

	if (view <= VIEW_STACKS)
		source.view = report_view_named("stacks");
	else if (view != VIEW_GRAPH && view != VIEW_PROBES)
		return false;

	const struct tree *tree = report_tree(&source);
	for (uint32_t row = 0; (row = report_next_row(&source, row));) {
		const struct tree_node *node = tree_at(tree, row);

		if (view == VIEW_PROBES && node->depth == 2)
			print_line(report->out, tree, report_probe_stack(tree, row), node->calls);
		else if (node->self)
			print_line(report->out, tree, report_path(&source, row), node->self);
	}
	return true;
}
