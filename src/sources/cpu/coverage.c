#include "sources/cpu/coverage.h"

#define NOTABLE_SHARE 0.15
enum {
	SUSPICIOUS_PERIODS = 10,
	NOTABLE_DEVIATIONS = 3,
	/*
	 * A thread is charged from its waking, but sampled only once it has the CPU. That takes
	 * less than this many samples do, on fast machines and on slow ones.
	 */
	SAMPLES_PER_WAKING = 3,
};

void coverage_restart(struct coverage *coverage)
{
	*coverage = (struct coverage){ coverage->usage, .seen = coverage->usage->totals };
	coverage->usage->wants_switches = false;
}

bool coverage_is_low(struct coverage *coverage, uint64_t period, uint64_t sample_cost)
{
	struct scope_usage *usage = coverage->usage;
	struct usage_totals before = coverage->seen, now = coverage->seen = usage->totals;
	double used = (double)(now.used - before.used);
	double missed = used - (double)(now.sampled - before.sampled);
	double wakings =
		(now.switches - before.switches) * SAMPLES_PER_WAKING * (double)sample_cost;

	coverage->used += used;
	if (now.knows_switches)
		coverage->unexplained += missed - MIN(MAX(missed, 0), wakings);
	else
		coverage->suspected += missed;
	/* Counting them takes a look at every thread. */
	usage->wants_switches |= coverage->suspected > MAX(SUSPICIOUS_PERIODS * (double)period,
							   NOTABLE_SHARE * coverage->used);

	double variance = coverage->used * (double)period;
	return coverage->unexplained > NOTABLE_SHARE * coverage->used &&
	       coverage->unexplained * coverage->unexplained >
		       NOTABLE_DEVIATIONS * NOTABLE_DEVIATIONS * variance;
}
