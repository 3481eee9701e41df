#include "present/summary.h"

#include "base/clock.h"
#include "present/warnings.h"
#include "present/weight.h"

#include <inttypes.h>
#include <math.h>

PRINTF_LIKE(3, 4) static void add_fact(fact_vec *facts, bool is_warning, const char *format, ...)
{
	vec_push(facts, { FORMATTED(format), is_warning, false });
}

static bool is_imported(const struct snapshot *snapshot)
{
	return snapshot->statuses[SOURCE_SCOPE].flags & STATUS_IMPORTED;
}

static void add_time_fact(fact_vec *facts, const struct snapshot *snapshot)
{
	double seconds = (double)snapshot->span / SECOND;
	bool cumulative = snapshot->query.cumulative;

	if (snapshot->before && snapshot->query.compared_to) {
		add_fact(facts, true, "before: %s to %s s, after: %s to %s s",
			 units_seconds(snapshot->before->time - snapshot->before->span, 1).text,
			 units_seconds(snapshot->before->time, 1).text,
			 units_seconds(snapshot->time - snapshot->span, 1).text,
			 units_seconds(snapshot->time, 1).text);
		if (snapshot->before->time > snapshot->time - snapshot->span &&
		    snapshot->time > snapshot->before->time - snapshot->before->span)
			add_fact(facts, true, "the two overlap");
	} else if (snapshot->before) {
		if (snapshot->span && snapshot->before->span)
			add_fact(facts, false, "over %s s before, %s s after",
				 units_seconds(snapshot->before->span, 1).text,
				 units_seconds(snapshot->span, 1).text);
	} else if (snapshot->is_stretch)
		add_fact(facts, true, "from %s to %s s",
			 units_seconds(snapshot->time - snapshot->span, 1).text,
			 units_seconds(snapshot->time, 1).text);
	else if (!is_imported(snapshot) ||
		 (snapshot->span && !(snapshot->is_proc_profile && cumulative)))
		add_fact(facts, false, "%s %.*f s", cumulative ? "over" : "last",
			 cumulative || seconds < 1, seconds);
}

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

struct figure summary_growth(const struct snapshot *snapshot, double bytes_a_second)
{
	uint64_t amount = (uint64_t)(fabs(bytes_a_second) + 0.5);

	return units_marked(weight_mark(snapshot), units_marked(!amount		     ? ""
								: bytes_a_second < 0 ? "-"
										     : "+",
								weight_amount(UNIT_BYTES, amount)));
}

static void add_count_fact(fact_vec *facts, const struct snapshot *snapshot)
{
	const char *calls = snapshot->has_holdings ? "block" : weight_names(snapshot->unit)->calls;
	uint64_t count = snapshot->samples;

	if (snapshot->before)
		add_fact(facts, false, "%s before, %s after", summary_whole(snapshot->before).text,
			 summary_amount(snapshot, count).text);
	else if (snapshot->is_proc_profile)
		add_fact(facts, false, "total %s tick%s, %.4f per byte", units_count(count).text,
			 units_plural(count),
			 units_ratio(count, snapshot->statuses[SOURCE_SAMPLING].code_size));
	else
		add_fact(facts, false, "%s%s", summary_whole(snapshot).text,
			 snapshot->has_holdings ? " held" : "");
	if (snapshot->has_calls && !snapshot->before)
		add_fact(facts, false, "%s %s%s",
			 summary_weighed_calls(snapshot, snapshot->calls).text, calls,
			 units_plural(snapshot->calls));
	if (snapshot->has_holdings)
		add_fact(facts, false, "%s a second",
			 summary_growth(snapshot, snapshot->growth).text);
	if (snapshot->idle_threads)
		add_fact(facts, false, "%s idle thread%s hidden",
			 units_count(snapshot->idle_threads).text,
			 units_plural(snapshot->idle_threads));
}

static void add_sampling_facts(fact_vec *facts, const struct snapshot *snapshot)
{
	const struct status *sampling = &snapshot->statuses[SOURCE_SAMPLING];

	if (sampling->state == STATE_OFF || sampling->state == STATE_FAILED) {
		if (!is_imported(snapshot))
			add_fact(facts, sampling->state == STATE_FAILED, "sampling %s",
				 sampling->state == STATE_OFF ? "off" : "unavailable");
		if (snapshot->is_stretch || snapshot->before)
			add_time_fact(facts, snapshot);
		return;
	}
	add_fact(facts, false, "%s", sampling->summary);
	add_time_fact(facts, snapshot);
	add_count_fact(facts, snapshot);
	if (snapshot->before && snapshot->unit == UNIT_SAMPLES)
		add_fact(facts, false, "a change in ( ) is within sampling noise");
	if (snapshot->truncated)
		add_fact(facts, units_ratio(snapshot->truncated, snapshot->samples) >= 0.01,
			 "truncated %s", units_share(snapshot->truncated, snapshot->samples).text);
	if (snapshot->losses[LOSS_THROTTLES])
		add_fact(facts, true, "throttled %s times",
			 units_count(snapshot->losses[LOSS_THROTTLES]).text);
}

#define OVER_BUDGET "over budget: ~ marks estimates"

static void add_cost_fact(fact_vec *facts, const struct snapshot *snapshot)
{
	add_fact(facts, false, "tracing cost ~%.*f%%", snapshot->tracing_cost < 0.1,
		 100 * snapshot->tracing_cost);
}

static void add_tracing_facts(fact_vec *facts, const struct snapshot *snapshot)
{
	const struct status *tracing = &snapshot->statuses[SOURCE_TRACING];
	const char *state = tracing->state == STATE_STARTING ? " starting"
			    : tracing->state == STATE_PAUSED ? " off"
			    : tracing->state == STATE_ENDED  ? " stopped"
			    : tracing->state == STATE_FAILED ? " unavailable"
							     : "";
	uint64_t dropped = snapshot->losses[LOSS_CALLS];

	if (tracing->state == STATE_OFF)
		return;
	add_fact(facts, tracing->state == STATE_FAILED, "%s%s%s%s",
		 tracing->flags & STATUS_FLAT ? "functions" : "graph", state,
		 *tracing->summary ? ": " : "", tracing->summary);
	if (!is_imported(snapshot) &&
	    (tracing->state == STATE_RUNNING || snapshot->tracing_cost > 0))
		add_cost_fact(facts, snapshot);
	if (snapshot->estimated[SOURCE_TRACING])
		add_fact(facts, true, OVER_BUDGET);
	if (tracing->flags & STATUS_INTERRUPTED)
		add_fact(facts, true, "interrupted: counts are too low");
	if (dropped)
		add_fact(facts, true, "%s unfinished call%s dropped", units_count(dropped).text,
			 units_plural(dropped));
}

/* Their cost is a part of that of tracing. */
static void add_probe_facts(fact_vec *facts, const struct snapshot *snapshot)
{
	if (!snapshot->probe_count)
		return;
	add_fact(facts, false, "probes: %u", snapshot->probe_count);
	if (snapshot->statuses[SOURCE_TRACING].state == STATE_OFF && !snapshot->before)
		add_cost_fact(facts, snapshot);
	if (snapshot->estimated[SOURCE_PROBES] && !snapshot->estimated[SOURCE_TRACING])
		add_fact(facts, true, OVER_BUDGET);
}

void summary_add_trigger(fact_vec *facts, const struct snapshot *snapshot)
{
	const struct trigger *trigger = &snapshot->trigger;

	if (!*trigger->condition)
		return;
	add_fact(facts, false, "trigger %s at %s s, %s", trigger->condition,
		 units_seconds(trigger->time, 1).text,
		 units_date(snapshot->session.started + trigger->time).text);
	vec_last(facts)->starts_line = true;
	add_fact(facts, false, "%s", trigger->reason);
}

fact_vec summary_facts(const struct snapshot *snapshot)
{
	const struct status *scope = &snapshot->statuses[SOURCE_SCOPE];
	fact_vec facts = { 0 };

	if (*snapshot->session.host)
		add_fact(&facts, false, "%s", snapshot->session.host);
	add_fact(&facts, scope->state == STATE_ENDED && !snapshot->query.cumulative, "%s%s",
		 scope->summary, scope->state == STATE_ENDED ? " (exited)" : "");
	add_sampling_facts(&facts, snapshot);
	if (!is_imported(snapshot) || snapshot_lost(snapshot))
		add_fact(&facts, snapshot_lost(snapshot), "lost %s",
			 units_count(snapshot_lost(snapshot)).text);
	if (snapshot->idle >= 0)
		add_fact(&facts, false, "idle %.0f%%", 100 * snapshot->idle);
	if (!is_imported(snapshot))
		add_fact(&facts, false, "own cost %.1f%%", 100 * snapshot->own_cost);
	if (snapshot->target_cost >= 0)
		add_fact(&facts, false, "target cost ~%.*f%%", snapshot->target_cost < 0.1,
			 100 * snapshot->target_cost);
	if (snapshot->statuses[SOURCE_SYMBOLS].state == STATE_RUNNING && !snapshot->is_stretch)
		add_fact(&facts, false, "%s", snapshot->statuses[SOURCE_SYMBOLS].summary);

	/* What is switched on in the kernel gets a line of its own. */
	size_t first = facts.count;
	add_tracing_facts(&facts, snapshot);
	add_probe_facts(&facts, snapshot);
	if (snapshot->has_dominated_rows)
		add_fact(&facts, false, "? and < mark times that the probes dominate");
	if (first < facts.count)
		facts.items[first].starts_line = true;
	else if (snapshot->unit != UNIT_SAMPLES && snapshot->tracing_cost > 0)
		add_cost_fact(&facts, snapshot);

	bool shows_samples = snapshot->query.views &
			     (SAMPLE_VIEWS | VIEW_BIT(VIEW_ANNOTATION) | VIEW_BIT(VIEW_WAKERS));
	text_list warnings = shows_samples ? warnings_of(snapshot) : (text_list){ 0 };
	vec_foreach(warning, &warnings)
		add_fact(&facts, true, "%s", *warning);
	text_list_free(&warnings);
	return facts;
}

void summary_free(fact_vec *facts)
{
	vec_foreach(fact, facts)
		free(fact->text);
	vec_free(facts);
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

text_list summary_remarks(const struct timing *timing, bool markers_only)
{
	uint64_t counts[MARKER_COUNT];
	text_list pieces = { 0 };

	timing_count_markers(timing, counts);
	for (size_t i = 0; i < MARKER_COUNT; i++)
		if (counts[i])
			vec_push(&pieces,
				 xasprintf("%s%c%s%s", pieces.count ? " " : "", TIMING_MARKERS[i],
					   summary_count_mark(timing->flags & COUNT_ESTIMATED),
					   units_count(counts[i]).text));
	if (markers_only)
		return pieces;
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
