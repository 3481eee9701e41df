#include "session/allowance.h"

#include "base/alloc.h"

/* Hooking cannot be cut short, so it ends a slice only when it keeps coming. */
#define LONGEST_DEBT SECOND
#define LONGEST_REST (1000000 * SECOND)
#define LEFT_AFTER_FORGIVING 0.75

/* Nobody knows when in the time since the last update the cost arose, so it is spread evenly. */
static void spread(struct allowance *allowance, uint64_t now, uint64_t cost)
{
	const size_t count = ARRAY_SIZE(allowance->parts);
	uint64_t length = allowance->window / WINDOW_PARTS, from = allowance->updated;
	uint64_t first = from / length, last = now / length;

	if (now == from)
		allowance->parts[last % count] += (double)cost;
	for (uint64_t part = MAX(first + count - 1, last) - (count - 1); now > from && part <= last;
	     part++) {
		uint64_t overlap = MIN(now, (part + 1) * length) - MAX(from, part * length);

		if (part != first)
			allowance->parts[part % count] = 0;
		allowance->parts[part % count] +=
			(double)cost * (double)overlap / (double)(now - from);
	}
}

static bool must_rest(const struct allowance *allowance)
{
	if (allowance->share <= 0)
		return false;
	if (allowance->resting)
		return allowance->updated < allowance_end_of_rest(allowance);
	return allowance_room(allowance) < 0 ||
	       (allowance->debt > allowance->share * (double)(allowance->window + LONGEST_DEBT) &&
		allowance->updated >= allowance->decided + allowance->window);
}

void allowance_update(struct allowance *allowance, uint64_t now, struct cost cost)
{
	double earned = allowance->share * (double)(now - allowance->updated);
	double debt = allowance->debt + (double)(cost.hits + cost.hooking) - earned;

	spread(allowance, now, cost.hits);
	allowance->debt = allowance->share > 0 ? MAX(debt, 0) : 0;
	allowance->updated = now;
	if (must_rest(allowance) != allowance->resting) {
		allowance->resting = !allowance->resting;
		allowance->decided = now;
	}
}

double allowance_spent(const struct allowance *allowance)
{
	double spent = 0;

	for (size_t i = 0; i < ARRAY_SIZE(allowance->parts); i++)
		spent += allowance->parts[i];
	return spent;
}

double allowance_room(const struct allowance *allowance)
{
	return allowance->share * (double)allowance->window - allowance_spent(allowance);
}

uint64_t allowance_end_of_rest(const struct allowance *allowance)
{
	return MAX(allowance->decided + allowance->window,
		   allowance->updated +
			   (uint64_t)MIN(allowance->debt / allowance->share, (double)LONGEST_REST));
}

void allowance_forgive(struct allowance *allowance)
{
	double most = LEFT_AFTER_FORGIVING * allowance->share * (double)allowance->window;
	double spent = allowance_spent(allowance);

	for (size_t i = 0; spent > most && i < ARRAY_SIZE(allowance->parts); i++)
		allowance->parts[i] *= most / spent;
	allowance->debt = MIN(allowance->debt, most);
	allowance->resting = false;
}
