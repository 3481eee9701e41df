#include "session/estimate.h"

#include "base/alloc.h"

#define LARGEST_SLOWING 0.95
#define TOLERATED_UNCERTAINTY 0.6
enum {
	AGREEING_RATIO = 2,
	SLICES_IN_A_WINDOW = 10, /* a shorter one says too little of the rate */
};

/* Work that runs flat out gets on faster once the probes are gone, and paced work does not. */
static double unprobed_rate(const struct estimate *estimate, double rate)
{
	return estimate->capacity > 0 ? rate / (1 - MIN(rate / estimate->capacity, LARGEST_SLOWING))
				      : rate;
}

static void fill_rest(struct estimate *estimate, double assumed_rate, double highest_rate)
{
	double length = (double)estimate->rest_length;

	estimate->missed += assumed_rate * length;
	estimate->whole += assumed_rate * length;
	estimate->uncertain += (unprobed_rate(estimate, highest_rate) - assumed_rate) * length;
	estimate->rest_length = 0;
}

/* A burst on one side of a rest must not be taken to have lasted through it. */
static void judge_rest(struct estimate *estimate)
{
	if (!estimate->rest_length || !estimate->slice_length)
		return;

	double after = estimate->slice_work / (double)estimate->slice_length;
	double lower = MIN(after, estimate->rate_before),
	       higher = MAX(after, estimate->rate_before);
	estimate->is_steady = higher <= AGREEING_RATIO * lower;
	fill_rest(estimate, estimate->is_steady ? after : lower,
		  estimate->is_steady ? after : higher);
}

void estimate_add_slice(struct estimate *estimate, uint64_t elapsed, double work)
{
	estimate->seen += work;
	estimate->whole += work;
	estimate->slice_work += work;
	estimate->slice_length += elapsed;
	if (estimate->slice_length >= estimate->window)
		judge_rest(estimate);
}

void estimate_add_rest(struct estimate *estimate, uint64_t elapsed, double recent_rate)
{
	judge_rest(estimate);
	if (estimate->slice_length)
		estimate->rate_before =
			estimate->slice_length > 2 * estimate->window
				? recent_rate
				: estimate->slice_work / (double)estimate->slice_length;
	estimate->slice_length = 0;
	estimate->slice_work = 0;
	estimate->rest_length += elapsed;
}

void estimate_end(struct estimate *estimate)
{
	judge_rest(estimate);
	fill_rest(estimate, estimate->is_steady ? estimate->rate_before : 0, estimate->rate_before);
	estimate->slice_length = 0;
	estimate->slice_work = 0;
}

double estimate_take_factor(struct estimate *estimate)
{
	if (estimate->slice_length >= estimate->window / SLICES_IN_A_WINDOW)
		judge_rest(estimate);
	if (estimate->seen <= 0)
		return 1;

	double factor = 1 + estimate->missed / estimate->seen;
	estimate->seen = estimate->missed = 0;
	return factor;
}

bool estimate_is_too_low(const struct estimate *estimate)
{
	return estimate->uncertain > TOLERATED_UNCERTAINTY * estimate->whole;
}

void estimate_reset(struct estimate *estimate)
{
	estimate->seen = estimate->missed = estimate->whole = estimate->uncertain = 0;
	estimate->rest_length = 0;
}
