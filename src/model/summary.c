#include "model/summary.h"

#include "base/clock.h"

#include <math.h>

PRINTF_LIKE(3, 4) static void add_fact(fact_vec *facts, bool is_warning, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vec_push(facts, { xvasprintf(format, arguments), is_warning, false });
	va_end(arguments);
}

static void add_sampling_facts(fact_vec *facts, const struct snapshot *snapshot)
{
	const struct status *sampling = &snapshot->statuses[SOURCE_SAMPLING];
	double seconds = (double)snapshot->span / SECOND;

	if (sampling->state == STATE_OFF || sampling->state == STATE_FAILED) {
		add_fact(facts, sampling->state == STATE_FAILED, "sampling %s",
			 sampling->state == STATE_OFF ? "off" : "unavailable");
		return;
	}
	add_fact(facts, false, "%s", sampling->summary);
	add_fact(facts, false, "%s %.*f s", snapshot->query.cumulative ? "over" : "last",
		 snapshot->query.cumulative || seconds < 1, seconds);
	add_fact(facts, false, "%s sample%s", units_count(snapshot->samples).text,
		 units_plural(snapshot->samples));
	if (snapshot->truncated)
		add_fact(facts, snapshot->truncated * 100 >= snapshot->samples, "truncated %s",
			 units_share(snapshot->truncated, snapshot->samples).text);
	if (snapshot->losses[LOSS_THROTTLES])
		add_fact(facts, true, "throttled %s times",
			 units_count(snapshot->losses[LOSS_THROTTLES]).text);
}

static void add_tracing_facts(fact_vec *facts, const struct snapshot *snapshot)
{
	static const char *const states[] = { [STATE_STARTING] = " starting",
					      [STATE_PAUSED] = " off",
					      [STATE_ENDED] = " stopped",
					      [STATE_FAILED] = " unavailable" };
	const struct status *tracing = &snapshot->statuses[SOURCE_TRACING];
	const char *state = tracing->state < ARRAY_SIZE(states) && states[tracing->state]
				    ? states[tracing->state]
				    : "";
	uint64_t dropped = snapshot->losses[LOSS_CALLS];

	if (tracing->state == STATE_OFF)
		return;
	add_fact(facts, tracing->state == STATE_FAILED, "%s%s%s%s",
		 tracing->flags & STATUS_FLAT ? "functions" : "graph", state,
		 *tracing->summary ? ": " : "", tracing->summary);
	if (tracing->state == STATE_RUNNING || snapshot->tracing_cost > 0)
		add_fact(facts, false, "tracing cost ~%.*f%%", snapshot->tracing_cost < 0.1,
			 100 * snapshot->tracing_cost);
	if (snapshot->estimated)
		add_fact(facts, true, "over budget: ~ marks estimates");
	if (tracing->flags & STATUS_INTERRUPTED)
		add_fact(facts, true, "interrupted: counts are too low");
	if (dropped)
		add_fact(facts, true, "%s unfinished call%s dropped", units_count(dropped).text,
			 units_plural(dropped));
}

fact_vec summary_facts(const struct snapshot *snapshot)
{
	const struct status *scope = &snapshot->statuses[SOURCE_SCOPE];
	fact_vec facts = { 0 };

	add_fact(&facts, false, "%s", snapshot->session.host);
	add_fact(&facts, scope->state == STATE_ENDED && !snapshot->query.cumulative, "%s%s",
		 scope->summary, scope->state == STATE_ENDED ? " (exited)" : "");
	add_sampling_facts(&facts, snapshot);
	add_fact(&facts, snapshot_lost(snapshot), "lost %s",
		 units_count(snapshot_lost(snapshot)).text);
	if (snapshot->idle >= 0)
		add_fact(&facts, false, "idle %.0f%%", 100 * snapshot->idle);
	add_fact(&facts, false, "own cost %.1f%%", 100 * snapshot->own_cost);
	if (snapshot->statuses[SOURCE_SYMBOLS].state == STATE_RUNNING)
		add_fact(&facts, false, "%s", snapshot->statuses[SOURCE_SYMBOLS].summary);

	/* What is switched on in the kernel gets a line of its own. */
	size_t first = facts.count;
	add_tracing_facts(&facts, snapshot);
	if (snapshot->probe_count)
		add_fact(&facts, false, "probes: %u", snapshot->probe_count);
	if (first < facts.count)
		facts.items[first].starts_line = true;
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
	return flags & COUNT_ESTIMATED ? "~" : flags & COUNT_PARTIAL ? ">" : "";
}

struct figure summary_calls(const struct tree_node *node)
{
	return units_marked(summary_count_mark(node->flags), units_count(node->calls));
}

struct figure summary_rate(const struct tree_node *node)
{
	if (node->flags & COUNT_UNTIMED)
		return (struct figure){ "-" };
	return units_marked(summary_count_mark(node->flags & COUNT_ESTIMATED),
			    units_rate(node->rate));
}

struct figure summary_change(double change)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), fabs(change) < 0.0005 ? "0.0%%" : "%+.1f%%",
		 100 * change);
	return figure;
}

double summary_per_byte(uint64_t ticks, uint64_t size)
{
	return size ? (double)ticks / (double)size : 0;
}

char *summary_markers(const struct timing *timing)
{
	uint64_t counts[MARKER_COUNT];
	text_buffer text = { 0 };

	timing_count_markers(timing, counts);
	for (size_t i = 0; i < MARKER_COUNT; i++)
		if (counts[i])
			text_append(&text, "%s%c%s", text.count ? " " : "", TIMING_MARKERS[i],
				    units_count(counts[i]).text);
	return text_finish(&text);
}

struct figure summary_bar_range(const struct timing_bar *bar)
{
	struct figure range;

	snprintf(range.text, sizeof(range.text), "%7.12s - %7.12s", units_duration(bar->above).text,
		 units_duration(bar->limit).text);
	return range;
}

char *summary_kept_call(const struct tree_node *root)
{
	return xasprintf("%s-%u on CPU %u at %.6f s%s", root->call->comm, root->call->tid,
			 root->call->cpu, (double)root->time / SECOND,
			 root->flags & COUNT_PARTIAL ? ", partial" : "");
}

const char *summary_inline_mark(const struct function *function)
{
	return function && function->flags & FUNCTION_INLINED ? " [inlined]" : "";
}
