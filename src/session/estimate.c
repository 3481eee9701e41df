#include "session/estimate.h"

#include "base/alloc.h"
#include "base/clock.h"

#define LARGEST_SLOWING 0.95
#define NOTABLE_REST (500 * MILLISECOND)
#define TOLERATED_UNCERTAINTY 0.6
enum {
	AGREEING_RATIO = 2,
	SLICES_IN_A_WINDOW = 10, /* a shorter one says too little of the rate */
};

static double rate_of(const struct stretch *stretch)
{
	return stretch->length > 0 ? stretch->work / stretch->length : 0;
}

/* Work that runs flat out gets on faster once the probes are gone, and paced work does not. */
static double unprobed_rate_of(const struct stretch *stretch)
{
	return stretch->length > 0
		       ? rate_of(stretch) /
				 (1 - MIN(stretch->delay / stretch->length, LARGEST_SLOWING))
		       : 0;
}

static void fill_rest(struct estimate *estimate, double assumed_rate, double highest_rate)
{
	double length = (double)estimate->rest_length;

	estimate->missed += assumed_rate * length;
	estimate->whole += assumed_rate * length;
	estimate->uncertain += (highest_rate - assumed_rate) * length;
	estimate->rest_length = 0;
}

/* A burst on one side of a rest must not be taken to have lasted through it. */
static void judge_rest(struct estimate *estimate)
{
	double before = rate_of(&estimate->before), after = rate_of(&estimate->after);
	double highest = unprobed_rate_of(&estimate->after);

	if (!estimate->rest_length || estimate->after.length <= 0)
		return;
	estimate->is_steady = MAX(before, after) <= AGREEING_RATIO * MIN(before, after);
	if (estimate->is_steady)
		fill_rest(estimate, after, highest);
	else
		fill_rest(estimate, MIN(before, after),
			  MAX(unprobed_rate_of(&estimate->before), highest));
}

void estimate_add_slice(struct estimate *estimate, struct stretch more)
{
	struct stretch *slice = &estimate->after;
	double window = (double)estimate->window;
	double kept = slice->length > 0 ? MIN(MAX(window - more.length, 0) / slice->length, 1) : 0;

	estimate->seen += more.work;
	estimate->whole += more.work;
	*slice = (struct stretch){ kept * slice->length + more.length,
				   kept * slice->work + more.work,
				   kept * slice->delay + more.delay };
	if (slice->length + 1 >= window)
		judge_rest(estimate);
}

void estimate_add_rest(struct estimate *estimate, uint64_t elapsed)
{
	judge_rest(estimate);
	if (estimate->after.length > 0)
		estimate->before = estimate->after;
	estimate->after = (struct stretch){ 0 };
	estimate->rest_length += elapsed;
}

void estimate_end(struct estimate *estimate)
{
	estimate_add_rest(estimate, 0);
	fill_rest(estimate, estimate->is_steady ? rate_of(&estimate->before) : 0,
		  unprobed_rate_of(&estimate->before));
}

double estimate_take_factor(struct estimate *estimate, double withheld)
{
	if (estimate->after.length * SLICES_IN_A_WINDOW >= (double)estimate->window)
		judge_rest(estimate);
	if (estimate->seen > 0) {
		if (estimate->is_steady && estimate->after.length <= 0)
			estimate_end(estimate);
		estimate->due_seen += estimate->seen;
		estimate->due_missed += estimate->missed;
		estimate->seen = estimate->missed = 0;
	}

	double factor = estimate->due_seen > 0 ? 1 + estimate->due_missed / estimate->due_seen : 1;
	estimate->due_seen *= withheld;
	estimate->due_missed *= withheld;
	return factor;
}

bool estimate_is_too_low(const struct estimate *estimate)
{
	/* There have to be counts that can be scaled up to stand for it. */
	double unshown = estimate->seen > 0 ? 0 : estimate->missed;
	double shown = estimate->whole - unshown;

	if (estimate->rest_length >= NOTABLE_REST)
		unshown += rate_of(&estimate->before) * (double)estimate->rest_length;
	return estimate->uncertain + unshown > TOLERATED_UNCERTAINTY * shown;
}

void estimate_reset(struct estimate *estimate)
{
	estimate->seen = estimate->missed = estimate->whole = estimate->uncertain = 0;
	estimate->due_seen = estimate->due_missed = 0;
	estimate->rest_length = 0;
}
