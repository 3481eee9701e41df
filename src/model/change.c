#include "model/change.h"

#include "base/clock.h"
#include "model/event_name.h"

/* 95% of what chance does lies within this many standard deviations. */
#define NOISE_DEVIATIONS 1.96

static const struct status *sampling(const struct snapshot *snapshot)
{
	return &snapshot->statuses[SOURCE_SAMPLING];
}

static bool stand_for_the_same(const struct snapshot *before, const struct snapshot *after)
{
	const char *old = sampling(before)->event, *new = sampling(after)->event;

	return (snapshot_is_of_cpu_time(before) && snapshot_is_of_cpu_time(after)) ||
	       (event_name_length(old) == event_name_length(new) &&
		!strncmp(old, new, event_name_length(old)) &&
		(after->unit != UNIT_SAMPLES ||
		 (snapshot_knows_periods(before) && snapshot_knows_periods(after))));
}

bool change_has_rates(const struct snapshot *snapshot, enum view view)
{
	const struct snapshot *before = snapshot->before;

	if (view == VIEW_GRAPH || view == VIEW_FUNCTIONS)
		return before->tracing_span && snapshot->tracing_span;
	return before->span && snapshot->span &&
	       (VIEW_BIT(view) & PROBE_TOTAL_VIEWS || stand_for_the_same(before, snapshot));
}

bool change_has_only_shares(const struct snapshot *snapshot, enum view view)
{
	return VIEW_BIT(view) & SAMPLE_VIEWS && !change_has_rates(snapshot, view) &&
	       (snapshot->unit == UNIT_SAMPLES || !stand_for_the_same(snapshot->before, snapshot));
}

/* What was counted, and not sampled, owes nothing to chance. */
static double chance_samples(const struct snapshot *snapshot, uint64_t amount)
{
	return snapshot->unit == UNIT_SAMPLES &&
			       (snapshot->sample_weight > 1 || !snapshot_knows_periods(snapshot))
		       ? (double)amount / (double)snapshot->grain
		       : 0;
}

/* Counts move in whole samples, so half of one on each side, `steps` in all, is allowed for. */
static struct change judged(double before, double after, double variance, double steps)
{
	double excess = MAX(after - before, before - after) - steps / 2;

	return (struct change){
		before, after,
		variance > 0 && (excess < 0 ||
				 excess * excess < NOISE_DEVIATIONS * NOISE_DEVIATIONS * variance)
	};
}

struct change change_of_share(const struct snapshot *snapshot, uint64_t before, uint64_t after)
{
	const struct snapshot *old = snapshot->before;
	double old_count = chance_samples(old, old->samples),
	       count = chance_samples(snapshot, snapshot->samples), variance = 0, steps = 0;

	/* If nothing has changed, both are draws from one share. */
	if (old_count > 0 && count > 0) {
		double share = (chance_samples(old, before) + chance_samples(snapshot, after)) /
			       (old_count + count);

		steps = 1 / old_count + 1 / count;
		variance = share * (1 - share) * steps;
	}
	return judged(units_ratio(before, old->samples), units_ratio(after, snapshot->samples),
		      variance, steps);
}

static double rate_of_one(const struct snapshot *snapshot)
{
	return (snapshot->unit == UNIT_SAMPLES ? snapshot->sample_weight : 1) *
	       units_ratio(SECOND, snapshot->span);
}

static struct change change_of_rate(const struct snapshot *snapshot, uint64_t before,
				    uint64_t after)
{
	const struct snapshot *old = snapshot->before;
	double old_step = rate_of_one(old), step = rate_of_one(snapshot);

	/* If nothing has changed, both are counts of one Poisson process. */
	return judged(old_step * units_ratio(before, old->grain),
		      step * units_ratio(after, snapshot->grain),
		      old_step * step *
			      (chance_samples(old, before) + chance_samples(snapshot, after)),
		      old_step + step);
}

const struct timing *row_timing(enum view view, const struct tree_node *node)
{
	static const struct timing none;

	if (node && view == VIEW_GRAPH)
		return node->timing;
	return node && VIEW_BIT(view) & PROBE_TOTAL_VIEWS && node->probe
		       ? &node->probe->totals.timing
		       : &none;
}

uint64_t row_figure(enum view view, const struct tree_node *node, enum row_figure figure)
{
	if (!node)
		return 0;
	return figure == ROW_SELF    ? node->self
	       : figure == ROW_TOTAL ? node->total
	       : figure == ROW_CALLS ? node->calls
				     : timing_average(row_timing(view, node));
}

static struct change rates_over(uint64_t before, uint64_t old_span, uint64_t after, uint64_t span)
{
	return (struct change){ SECOND * units_ratio(before, old_span),
				SECOND * units_ratio(after, span), false };
}

struct change change_of_amounts(const struct snapshot *snapshot, enum view view, uint64_t before,
				uint64_t after)
{
	const struct snapshot *old = snapshot->before;
	bool has_rates = change_has_rates(snapshot, view);

	if (change_has_only_shares(snapshot, view))
		return change_of_share(snapshot, before, after);
	if (!has_rates)
		return (struct change){ (double)before, (double)after, false };
	if (VIEW_BIT(view) & SAMPLE_VIEWS)
		return change_of_rate(snapshot, before, after);
	return VIEW_BIT(view) & PROBE_TOTAL_VIEWS
		       ? rates_over(before, old->span, after, snapshot->span)
		       : rates_over(before, old->tracing_span, after, snapshot->tracing_span);
}

struct change change_of_row(const struct snapshot *snapshot, enum view view,
			    const struct tree_node *node, enum row_figure figure)
{
	uint64_t before = row_figure(view, node->old, figure),
		 after = row_figure(view, node, figure);

	if (figure == ROW_AVERAGE)
		return (struct change){ (double)before, (double)after, false };
	/* A probe may have been added long after the start. */
	if (VIEW_BIT(view) & PROBE_TOTAL_VIEWS && node->probe && change_has_rates(snapshot, view))
		return rates_over(before, node->old ? node->old->probe->span : 0, after,
				  node->probe->span);
	return change_of_amounts(snapshot, view, before, after);
}

enum row_figure change_main_figure(const struct snapshot *snapshot, enum view view)
{
	/* Without durations, sums depend on how much was traced. */
	if (view == VIEW_GRAPH)
		return change_has_rates(snapshot, view) ? ROW_TOTAL : ROW_AVERAGE;
	if (!(VIEW_BIT(view) & SAMPLE_VIEWS))
		return ROW_CALLS;
	return VIEW_BIT(view) & HOT_LIST_VIEWS && snapshot->query.sort != SORT_TOTAL ? ROW_SELF
										     : ROW_TOTAL;
}
