/* What a probe has measured of some calls. */
#pragma once

#include "model/timing.h"

/* Small results have a bucket each. Other values share that of their magnitude's top bit. */
enum {
	EXACT_RESULTS_BELOW = 256
};

/* A zeroed one is empty. */
struct probe_totals {
	uint64_t calls, sum;
	uint32_t flags;	      /* enum count_flag */
	struct timing timing; /* of the calls that have finished */
	bucket_vec values, results;
};

void probe_totals_add(struct probe_totals *totals, const struct probe_hits *more);
/* The result points into `totals`. */
struct probe_hits probe_totals_as_event(const struct probe_totals *totals, uint32_t probe,
					uint32_t stack);
/* Multiplies the counts and sums by `factor` and marks them as estimated. */
void probe_totals_scale(struct probe_totals *totals, double factor, bool sum_is_signed);
void probe_totals_free(struct probe_totals *totals);

/* A call of which the caller owns the numbers and strings. */
struct probed_call probed_call_copy(const struct probed_call *call);
void probed_call_free(struct probed_call *call);

static inline uint64_t probe_totals_unfinished(const struct probe_totals *totals)
{
	return totals->calls - MIN(totals->timing.calls, totals->calls);
}
