#include "session/allowance.h"

#include "base/alloc.h"
#include "base/clock.h"

#define SAVED_UP_AT_MOST (3 * SECOND) /* of allowance, so that a short spike stays exact */
#define SAVED_UP_TO_RESUME (500 * MILLISECOND)
#define SHORTEST_SLICE (100 * MILLISECOND)
#define CONTINUOUS_AFTER (2 * SECOND)

void budget_init(struct budget *budget, double share, uint64_t now)
{
	*budget = (struct budget){ .share = share,
				   .allowance = share * (double)SAVED_UP_AT_MOST,
				   .updated = now };
}

void budget_update(struct budget *budget, uint64_t now, bool was_tracing, uint64_t cost)
{
	uint64_t elapsed = now - budget->updated;

	budget->updated = now;
	if (was_tracing) {
		budget->traced += elapsed;
		budget->slice_length += elapsed;
	} else {
		budget->skipped += elapsed;
		budget->slice_length = 0;
		budget->sliced = true;
	}
	if (budget->share <= 0)
		return;

	budget->allowance += budget->share * (double)elapsed - (double)cost;
	budget->allowance = MIN(budget->allowance, budget->share * (double)SAVED_UP_AT_MOST);
	if (budget->resting)
		budget->resting = budget->allowance < budget->share * (double)SAVED_UP_TO_RESUME;
	else if (was_tracing && budget->traced >= SHORTEST_SLICE &&
		 budget->slice_length >= SHORTEST_SLICE)
		budget->resting = budget->allowance < 0;
}

bool budget_can_report(const struct budget *budget)
{
	/* Once the allowance has run out, what is counted stands for the coming rest too. */
	return !budget->resting && budget->allowance >= 0 &&
	       (!budget->sliced || budget->slice_length >= CONTINUOUS_AFTER);
}

double budget_take_factor(struct budget *budget)
{
	double factor = budget->traced ? 1 + (double)budget->skipped / (double)budget->traced : 1;

	budget->traced = budget->skipped = 0;
	return factor;
}
