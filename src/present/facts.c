#include "present/facts.h"

#include "base/clock.h"
#include "present/summary.h"
#include "present/warnings.h"
#include "present/weight.h"

PRINTF_LIKE(3, 4) static void add_fact(fact_vec *facts, bool is_warning, const char *format, ...)
{
	vec_push(facts, { FORMATTED(format), .is_warning = is_warning });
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
	else if (!snapshot_is_imported(snapshot) ||
		 (snapshot->span && !(snapshot->is_proc_profile && cumulative)))
		add_fact(facts, false, "%s %.*f s", cumulative ? "over" : "last",
			 cumulative || seconds < 1, seconds);
}

/* "14 threads waited 56.3 s in 4.1 s" */
static void add_waits_fact(fact_vec *facts, const struct snapshot *snapshot)
{
	bool has_running_time = snapshot->statuses[SOURCE_SAMPLING].flags & STATUS_TIMER;
	bool is_window = !snapshot->query.cumulative;

	add_fact(facts, false, "%s%s thread%s %s %s in %s%s s",
		 snapshot->has_nameless_threads ? "at least " : "",
		 units_count(snapshot->threads).text, units_plural(snapshot->threads),
		 has_running_time ? "ran or waited" : "waited", summary_whole(snapshot).text,
		 is_window ? "the last " : "",
		 units_seconds(snapshot->span, !is_window || snapshot->span < SECOND).text);
}

static void add_count_fact(fact_vec *facts, const struct snapshot *snapshot)
{
	const char *calls = snapshot->has_holdings ? "block" : weight_names(snapshot->unit)->calls;
	uint64_t count = snapshot->samples;
	bool is_of_waits = snapshot_has_waits(snapshot) && !snapshot->before;

	if (!is_of_waits || snapshot->is_stretch)
		add_time_fact(facts, snapshot);
	if (is_of_waits)
		add_waits_fact(facts, snapshot);
	else if (snapshot->before)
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

/* As top and htop count: 100% is one CPU. */
static void add_cpu_facts(fact_vec *facts, const struct snapshot *snapshot)
{
	if (snapshot->before && snapshot->scope_cpu >= 0 && snapshot->before->scope_cpu >= 0)
		add_fact(facts, false, "CPU %.0f%% before, %.0f%% after",
			 100 * snapshot->before->scope_cpu, 100 * snapshot->scope_cpu);
	else if (!snapshot->before && snapshot->scope_cpu >= 0)
		add_fact(facts, false, "CPU %.*f%%", snapshot->scope_cpu < 0.1,
			 100 * snapshot->scope_cpu);
	if (snapshot->idle >= 0)
		add_fact(facts, false, "idle %.0f%%", 100 * snapshot->idle);
}

static void add_sampling_facts(fact_vec *facts, const struct snapshot *snapshot)
{
	const struct status *sampling = &snapshot->statuses[SOURCE_SAMPLING];

	if (sampling->state == STATE_OFF || sampling->state == STATE_FAILED) {
		if (!snapshot_is_imported(snapshot))
			add_fact(facts, sampling->state == STATE_FAILED, "sampling %s",
				 sampling->state == STATE_OFF ? "off" : "unavailable");
		if (snapshot->is_stretch || snapshot->before)
			add_time_fact(facts, snapshot);
		return;
	}
	add_fact(facts, false, "%s", sampling->summary);
	add_count_fact(facts, snapshot);
	if (snapshot->before && snapshot->unit == UNIT_SAMPLES)
		add_fact(facts, false, "a change in ( ) could be chance");
	if (snapshot->truncated) {
		add_fact(facts, units_ratio(snapshot->truncated, snapshot->samples) >= 0.01,
			 "truncated %s", units_share(snapshot->truncated, snapshot->samples).text);
		vec_last(facts)->is_minor = !vec_last(facts)->is_warning;
	}
	if (snapshot->losses[LOSS_THROTTLES])
		add_fact(facts, true, "throttled %s times",
			 units_count(snapshot->losses[LOSS_THROTTLES]).text);
}

static void add_cost_fact(fact_vec *facts, const struct snapshot *snapshot)
{
	add_fact(facts, false, "tracing cost ~%.*f%%", snapshot->tracing_cost < 0.1,
		 100 * snapshot->tracing_cost);
}

static void add_graph_fact(fact_vec *facts, const struct snapshot *snapshot)
{
	const struct status *tracing = &snapshot->statuses[SOURCE_TRACING];
	const char *state = tracing->state == STATE_STARTING ? " starting"
			    : tracing->state == STATE_PAUSED ? " off"
			    : tracing->state == STATE_ENDED  ? " stopped"
			    : tracing->state == STATE_FAILED ? " unavailable"
							     : "";

	if (tracing->state == STATE_OFF)
		return;
	add_fact(facts, tracing->state == STATE_FAILED, "%s%s%s%s",
		 tracing->flags & STATUS_FLAT ? "functions" : "graph", state,
		 *tracing->summary ? ": " : "", tracing->summary);
}

static void add_tracing_warnings(fact_vec *facts, const struct snapshot *snapshot)
{
	uint64_t dropped = snapshot->losses[LOSS_CALLS];

	if (snapshot->estimated[SOURCE_TRACING] || snapshot->estimated[SOURCE_PROBES])
		add_fact(facts, true, "over budget: ~ marks estimates");
	if (snapshot->statuses[SOURCE_TRACING].flags & STATUS_INTERRUPTED)
		add_fact(facts, true, "tracing was interrupted, so counts are too low");
	if (dropped)
		add_fact(facts, true, "%s unfinished call%s dropped", units_count(dropped).text,
			 units_plural(dropped));
}

/* The graph and the probes have one cost, and one budget. */
static void add_counting_facts(fact_vec *facts, const struct snapshot *snapshot)
{
	enum source_state tracing = snapshot->statuses[SOURCE_TRACING].state;

	add_graph_fact(facts, snapshot);
	if (snapshot->probe_count)
		add_fact(facts, false, "probes: %u", snapshot->probe_count);
	if (tracing == STATE_OFF ? snapshot->probe_count && !snapshot->before
				 : !snapshot_is_imported(snapshot) &&
					   (tracing == STATE_RUNNING || snapshot->tracing_cost > 0))
		add_cost_fact(facts, snapshot);
	if (tracing != STATE_OFF || snapshot->probe_count)
		add_tracing_warnings(facts, snapshot);
	if (snapshot->has_dominated_rows)
		add_fact(facts, false, "? and < mark times too short to measure");
}

void facts_add_trigger(fact_vec *facts, const struct snapshot *snapshot)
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

fact_vec facts_of(const struct snapshot *snapshot)
{
	const struct status *scope = &snapshot->statuses[SOURCE_SCOPE];
	fact_vec facts = { 0 };

	if (*snapshot->session.host)
		add_fact(&facts, false, "%s", snapshot->session.host);
	add_fact(&facts, scope->state == STATE_ENDED && !snapshot->query.cumulative, "%s%s",
		 scope->summary, scope->state == STATE_ENDED ? " (exited)" : "");
	add_cpu_facts(&facts, snapshot);
	add_sampling_facts(&facts, snapshot);
	if (!snapshot_is_imported(snapshot) || snapshot_lost(snapshot))
		add_fact(&facts, snapshot_lost(snapshot), "lost %s",
			 units_count(snapshot_lost(snapshot)).text);
	if (!snapshot_is_imported(snapshot))
		add_fact(&facts, false, "own cost %.1f%%", 100 * snapshot->own_cost);
	if (snapshot->target_cost >= 0)
		add_fact(&facts, false, "target cost ~%.*f%%", snapshot->target_cost < 0.1,
			 100 * snapshot->target_cost);
	if (snapshot->statuses[SOURCE_SYMBOLS].state == STATE_RUNNING && !snapshot->is_stretch)
		add_fact(&facts, false, "%s", snapshot->statuses[SOURCE_SYMBOLS].summary);

	/* What is switched on in the kernel gets a line of its own. */
	size_t first = facts.count;
	add_counting_facts(&facts, snapshot);
	if (first < facts.count)
		facts.items[first].starts_line = true;
	else if (snapshot->unit != UNIT_SAMPLES && snapshot->tracing_cost > 0)
		add_cost_fact(&facts, snapshot);

	bool shows_samples = snapshot->query.views &
			     (SAMPLE_VIEWS | VIEW_BIT(VIEW_ANNOTATION) | VIEW_BIT(VIEW_WAKERS));
	text_list warnings = shows_samples ? warnings_of(snapshot) : warnings_of_scope(snapshot);
	vec_foreach(warning, &warnings)
		add_fact(&facts, true, "%s", *warning);
	text_list_free(&warnings);
	return facts;
}

void facts_free(fact_vec *facts)
{
	vec_foreach(fact, facts)
		free(fact->text);
	vec_free(facts);
}
