#include "session/allowance.h"

#include "base/alloc.h"
#include "base/clock.h"

#define SAVED_UP_AT_MOST (3 * SECOND) /* of allowance, so that a short spike stays exact */
#define SAVED_UP_TO_RESUME (500 * MILLISECOND)
#define SHORTEST_SLICE (100 * MILLISECOND)
#define CONTINUOUS_AFTER (2 * SECOND)

void allowance_init(struct allowance *allowance, double share, uint64_t now)
{
	*allowance = (struct allowance){ .share = share,
					 .credit = share * (double)SAVED_UP_AT_MOST,
					 .updated = now };
}

void allowance_update(struct allowance *allowance, uint64_t now, bool was_tracing, uint64_t cost)
{
	uint64_t elapsed = now - allowance->updated;

	allowance->updated = now;
	if (was_tracing) {
		allowance->traced += elapsed;
		allowance->slice_length += elapsed;
	} else {
		allowance->skipped += elapsed;
		allowance->slice_length = 0;
		allowance->sliced = true;
	}
	if (allowance->share <= 0)
		return;

	allowance->credit += allowance->share * (double)elapsed - (double)cost;
	allowance->credit = MIN(allowance->credit, allowance->share * (double)SAVED_UP_AT_MOST);
	if (allowance->resting)
		allowance->resting =
			allowance->credit < allowance->share * (double)SAVED_UP_TO_RESUME;
	else if (was_tracing && allowance->traced >= SHORTEST_SLICE &&
		 allowance->slice_length >= SHORTEST_SLICE)
		allowance->resting = allowance->credit < 0;
}

bool allowance_can_report(const struct allowance *allowance)
{
	/* Once the allowance has run out, what is counted stands for the coming rest too. */
	return !allowance->resting && allowance->credit >= 0 &&
	       (!allowance->sliced || allowance->slice_length >= CONTINUOUS_AFTER);
}

double allowance_take_factor(struct allowance *allowance)
{
	double factor =
		allowance->traced ? 1 + (double)allowance->skipped / (double)allowance->traced : 1;

	allowance->traced = allowance->skipped = 0;
	return factor;
}
