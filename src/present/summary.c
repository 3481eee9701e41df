#include "present/summary.h"

#include "base/clock.h"
#include "present/weight.h"

#include <inttypes.h>
#include <math.h>

static const char *weight_mark(const struct snapshot *snapshot)
{
	return summary_count_mark(status_count_flags(&snapshot->statuses[SOURCE_SAMPLING]));
}

struct figure summary_whole(const struct snapshot *snapshot)
{
	return units_marked(
		weight_mark(snapshot),
		weight_phrase(snapshot->unit, snapshot_count(snapshot, snapshot->samples)));
}

struct figure summary_amount(const struct snapshot *snapshot, uint64_t amount)
{
	return units_marked(weight_mark(snapshot),
			    weight_amount(snapshot->unit, snapshot_count(snapshot, amount)));
}

struct figure summary_weighed_calls(const struct snapshot *snapshot, uint64_t calls)
{
	return units_marked(weight_mark(snapshot), units_count(calls));
}

struct figure summary_cpu(const struct snapshot *snapshot, uint64_t amount)
{
	double percent = 100 * snapshot->cpu_of_sample * (double)amount;
	struct figure figure = { "<0.1" };

	if (!amount || percent >= 0.05)
		snprintf(figure.text, sizeof(figure.text), "%s%.*f",
			 snapshot->is_cpu_shared_out ? "~" : "", percent < 99.95, percent);
	return figure;
}

struct figure summary_growth(const struct snapshot *snapshot, double bytes_a_second)
{
	uint64_t amount = (uint64_t)(fabs(bytes_a_second) + 0.5);

	return units_marked(weight_mark(snapshot), units_marked(!amount		     ? ""
								: bytes_a_second < 0 ? "-"
										     : "+",
								weight_amount(UNIT_BYTES, amount)));
}

const char *summary_count_mark(uint32_t flags)
{
	if (flags & COUNT_ESTIMATED)
		return flags & COUNT_PARTIAL ? ">~" : "~";
	return flags & COUNT_PARTIAL ? ">" : "";
}

const char *summary_estimate_mark(uint32_t flags)
{
	return flags & COUNT_ESTIMATED ? summary_count_mark(flags) : "";
}

struct figure summary_calls(const struct tree_node *node)
{
	return units_marked(summary_count_mark(node->flags), units_count(node->calls));
}

struct figure summary_rate(const struct tree_node *node)
{
	if (node->flags & COUNT_UNTIMED)
		return (struct figure){ "-" };
	return units_marked(summary_estimate_mark(node->flags), units_rate(node->rate));
}

struct figure summary_calls_over(const struct timing *timing, uint64_t duration)
{
	uint64_t calls = 0;

	vec_foreach(bucket, &timing->buckets)
		calls += bucket->value > duration ? bucket->calls : 0;
	return calls ? units_marked(summary_count_mark(timing->flags & COUNT_ESTIMATED),
				    units_count(calls))
		     : (struct figure){ "" };
}

text_list summary_remarks(const struct timing *timing, bool with_markers)
{
	uint64_t counts[MARKER_COUNT];
	text_list pieces = { 0 };

	timing_count_markers(timing, counts);
	for (size_t i = 0; with_markers && i < MARKER_COUNT; i++)
		if (counts[i])
			vec_push(&pieces,
				 xasprintf("%s%c%s%s", pieces.count ? " " : "", TIMING_MARKERS[i],
					   summary_count_mark(timing->flags & COUNT_ESTIMATED),
					   units_count(counts[i]).text));
	/* The end of each slice cuts calls short. */
	if (timing_unfinished(timing) && !(timing->flags & COUNT_ESTIMATED))
		vec_push(&pieces, xasprintf("%s%s unfinished", pieces.count ? ", " : "",
					    units_count(timing_unfinished(timing)).text));
	if (timing->system_call && *timing->system_call)
		vec_push(&pieces, xasprintf("%ssystem call", pieces.count ? ", " : ""));
	if (timing->lines && *timing->lines)
		vec_push(&pieces, xasprintf("%s%s", pieces.count ? ", " : "", timing->lines));
	return pieces;
}

static struct figure doubted(const struct timing *timing, uint64_t duration, bool is_rough,
			     const char *usual_mark)
{
	uint64_t resolution = timing_resolution(timing);

	if (is_rough && duration < resolution)
		return units_marked("<", units_duration(resolution));
	return units_marked(is_rough ? "?" : usual_mark, units_duration(duration));
}

struct durations summary_durations(const struct timing *timing, const char *none)
{
	struct figure nothing = units_marked(none, (struct figure){ "" });
	uint64_t p99 = timing_percentile(timing, 99);
	/* The longer a call, the less likely it is to lie within one slice. */
	const char *mark = timing->flags & COUNT_ESTIMATED ? ">" : "";

	if (!timing->calls)
		return (struct durations){ nothing, nothing, nothing };
	return (struct durations){
		doubted(timing, timing_average(timing), timing_has_rough_average(timing), mark),
		doubted(timing, p99, timing_is_rough_at(timing, p99), mark),
		doubted(timing, timing->max, timing_is_rough_at(timing, timing->max),
			timing->flags & (COUNT_ESTIMATED | COUNT_PARTIAL) ? ">" : "")
	};
}

struct figure summary_overhead(const struct timing *timing)
{
	return timing->flags & COUNT_IN_USER_CODE && timing->calls
		       ? units_duration(timing->overhead / timing->calls)
		       : (struct figure){ "" };
}

char *summary_kept_call(const struct tree_node *root)
{
	return xasprintf("%s-%u on CPU %u at %.6f s%s", root->call->comm, root->call->tid,
			 root->call->cpu, (double)root->time / SECOND,
			 root->flags & COUNT_PARTIAL ? ", partial" : "");
}

const char *summary_inline_mark(const struct function *function)
{
	return function_is_inlined(function) ? " [inlined]" : "";
}

char *summary_code(const struct snapshot *snapshot)
{
	const struct function *focus = snapshot->focus;
	uint64_t samples = snapshot->code.samples;
	text_buffer text = { 0 };

	text_append(&text, "%s (%s of all) %s %s",
		    weight_phrase(snapshot->unit, snapshot_count(snapshot, samples)).text,
		    units_share(samples, snapshot->samples).text,
		    function_has_lines(focus) ? "in or below" : "in", snapshot->code.name);
	if (*focus->image->name)
		text_append(&text, " of %s", focus->image->name);
	if (focus->flags & FUNCTION_INLINED && !function_has_lines(focus) &&
	    !snapshot->query.code_target)
		text_append(&text, ", where %s is inlined", focus->name);
	if (snapshot->code.outside)
		text_append(&text, "; %s of them are outside the code below",
			    weight_amount(snapshot->unit,
					  snapshot_count(snapshot, snapshot->code.outside))
				    .text);
	return text_finish(&text);
}

char *summary_frame_line(const struct tree_node *frame)
{
	return frame->line ? xasprintf(" (%s:%u)", frame->image->name, frame->line) : xstrdup("");
}

struct figure summary_code_position(const struct tree_node *node)
{
	struct figure address;

	snprintf(address.text, sizeof(address.text), "%" PRIx64, node->code->address);
	return node->code->is_source ? units_plain(node->code->line) : address;
}

const char *summary_code_text(const struct snapshot *snapshot, const struct tree_node *node)
{
	const char *text = node->label ?: "";

	return snapshot->code.form == CODE_BOTH || node->depth > 1 ? text + strspn(text, " ")
								   : text;
}

char *summary_code_place(const struct snapshot *snapshot, const struct tree_node *node)
{
	const struct code_row *code = node->code;
	bool names_line =
		snapshot->code.form == CODE_ASSEMBLY
			? *code->file
			: code->is_source && (*code->inlined ||
					      (node->total && !*summary_code_text(snapshot, node)));

	if (!names_line)
		return xstrdup("");
	return xasprintf("%s%s%s:%u", code->inlined, *code->inlined ? " [inlined] " : "",
			 text_basename(code->file), code->line);
}
