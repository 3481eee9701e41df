/* `root;...;leaf count`, as the flame graph scripts read it. */
#include "format/export/report_stacks.h"

#include <ctype.h>
#include <inttypes.h>

struct folded {
	const struct report *report;
	struct running_count run, old_run;
};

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

static void print_stack(void *context, const struct report_stack *stack)
{
	struct folded *folded = context;
	const struct report *report = folded->report;
	const struct snapshot *before = report->snapshot->before;
	uint64_t count = running_count_add(&folded->run, report, report->snapshot,
					   stack->weight.self),
		 old = before ? running_count_add(&folded->old_run, report, before, stack->old.self)
			      : 0;

	if (!count && !old)
		return;
	vec_foreach(frame, &stack->frames) {
		fputs(frame == stack->frames.items ? "" : ";", report->out);
		print_name(report->out, (*frame)->label);
		fputs(frame_suffix((*frame)->function), report->out);
	}
	if (before)
		fprintf(report->out, " %" PRIu64, old);
	fprintf(report->out, " %" PRIu64 "\n", count);
}

static void write_folded(const struct report *report)
{
	report_each_stack(report, print_stack, &(struct folded){ .report = report });
}

const struct exporter folded_exporter = {
	"folded", { ".folded" }, .write = write_folded, .is_of_stacks = true, .is_root_first = true
};
