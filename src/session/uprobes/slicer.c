#include "session/uprobes/slicer.h"

#include "base/clock.h"

#define CALM_INTERVAL (250 * MILLISECOND)
#define SLICED_INTERVAL (50 * MILLISECOND)

bool slicer_charge(struct slicer *slicer, uint64_t trap_cost, double share, bool is_paused)
{
	uint64_t busy_time = 0;

	for (size_t i = 0; i < slicer->probe_count; i++)
		busy_time += slicer_probe(slicer, i)->busy_time;

	uint64_t cost = trap_cost + busy_time - slicer->charged_time;
	slicer->charged_time = busy_time;
	slicer->unreported_cost += cost;
	slicer->budget.share = share;
	if (slicer->is_accounting)
		budget_update(&slicer->budget, clock_now(), slicer->is_counting, cost);
	slicer->budget.resting &= slicer->is_accounting && !is_paused && share > 0;
	slicer->has_sliced |= slicer->budget.resting;
	return !is_paused && !slicer->budget.resting;
}

static void enable(struct slicer *slicer, bool counts)
{
	for (size_t i = 0; counts != slicer->is_counting && i < slicer->probe_count; i++) {
		/* Calls that were open when counting stopped have ended unseen. */
		slicer_probe(slicer, i)->epoch += counts;
		__atomic_store_n(&slicer_probe(slicer, i)->is_enabled, counts, __ATOMIC_RELEASE);
	}
	slicer->is_counting = counts;
}

void slicer_switch(struct slicer *slicer, bool is_attached, bool is_paused)
{
	bool counts = is_attached && !is_paused && !slicer->budget.resting;

	if (!counts)
		enable(slicer, false);
	/* A slice is scaled once the rest after it is over. A pause is not made up for. */
	if (slicer->is_accounting && (is_paused || (counts && !slicer->is_counting))) {
		stack_counts_collect(slicer->counts);
		slicer->flush(slicer->context, core_now(slicer->counts->core),
			      budget_take_factor(&slicer->budget));
	}
	if (counts && !slicer->is_accounting)
		budget_init(&slicer->budget, slicer->budget.share, clock_now());
	slicer->is_accounting = !is_paused && (slicer->is_accounting || counts);
	enable(slicer, counts);
}

void slicer_forget(struct slicer *slicer)
{
	slicer->has_sliced = slicer->is_accounting && slicer->budget.resting;
}

uint64_t slicer_deadline(const struct slicer *slicer)
{
	if (!slicer->is_accounting)
		return NEVER;
	return slicer->budget.updated + (slicer->has_sliced ? SLICED_INTERVAL : CALM_INTERVAL);
}

uint64_t slicer_report(struct slicer *slicer, uint64_t time)
{
	uint64_t cost = slicer->unreported_cost;

	if (!slicer->is_accounting || (slicer->is_counting && budget_can_report(&slicer->budget)))
		slicer->flush(slicer->context, time, budget_take_factor(&slicer->budget));
	slicer->unreported_cost = 0;
	return cost;
}
