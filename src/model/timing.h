/* How long the calls of one function took. */
#pragma once

#include "base/vec.h"
#include "model/event.h"

/* The kernel's markers, for calls over 10 us, 100 us, 1 ms, 10 ms, 100 ms and 1 s. */
#define TIMING_MARKERS "+!#*@$"
enum {
	MARKER_COUNT = sizeof(TIMING_MARKERS) - 1
};

struct bucket {
	uint64_t value, calls;
};

typedef VEC(struct bucket) bucket_vec; /* by rising value, read without a sign; none is empty */

/*
 * A duration is rounded up to two significant digits. So a percentile is at most 10% too high,
 * and since each marker's threshold is the value of a bucket, marker counts are exact.
 */
struct timing {
	uint64_t calls, total, self, max;
	uint32_t flags;
	uint32_t order; /* as in struct path_timing */
	/* Only in a snapshot. The sums are of the calls that have finished in the sliding window.
	 */
	uint32_t path;
	uint64_t recent_calls, recent_total;
	uint64_t entries, overhead, longest_rough;
	const char *lines, *system_call; /* may be NULL */
	bucket_vec buckets;
	/* Below the last that was sought. Usual durations leave no gaps, so this finds most. */
	uint32_t absent_buckets;
};

/* A bar of a histogram: the calls that took more than `above` and at most `limit`. */
struct timing_bar {
	uint64_t above, limit, calls;
};

typedef VEC(struct timing_bar) timing_bar_vec;

/* Returns its index. */
size_t buckets_add(bucket_vec *buckets, uint64_t value, uint64_t calls);
#define buckets_as_pairs(buckets)                                                                  \
	((struct numbers){ (const uint64_t *)(buckets)->items, 2 * (buckets)->count })

void timing_add_call(struct timing *timing, uint64_t duration, uint64_t self);
void timing_add(struct timing *timing, const struct path_timing *more);
/* The result points into `timing`. */
struct path_timing timing_as_event(const struct timing *timing, uint32_t path);
/* Multiplies the counts and sums by `factor` and marks them as estimated. */
void timing_scale(struct timing *timing, double factor);
uint64_t timing_percentile(const struct timing *timing, unsigned percent);
/* How many calls earned each marker, and no higher one. */
void timing_count_markers(const struct timing *timing, uint64_t counts[MARKER_COUNT]);
/* Bars with limits of 1, 2, 5, 10..., from the fastest call to the slowest. */
timing_bar_vec timing_bars(const struct timing *timing);
/* "" if the duration earns none. */
const char *timing_marker(uint64_t duration);

static inline uint64_t timing_average(const struct timing *timing)
{
	return timing->total / MAX(timing->calls, 1);
}

/* The marker of what is slow now. One slow call long ago does not earn it. */
static inline const char *timing_recent_marker(const struct timing *timing)
{
	return timing_marker(timing->recent_total / MAX(timing->recent_calls, 1));
}

static inline uint64_t timing_unfinished(const struct timing *timing)
{
	return timing->entries - MIN(timing->calls, timing->entries);
}

/* Whether a call that lasted this long may have been one whose time is rough. */
static inline bool timing_is_rough_at(const struct timing *timing, uint64_t duration)
{
	/* Older recordings know only the average. */
	return timing->longest_rough ? duration <= timing->longest_rough
				     : 2 * (timing->overhead / MAX(timing->calls, 1)) > duration;
}

/* Below a small part of what was taken off it, a time is lost in the error of that correction. */
static inline uint64_t timing_resolution(const struct timing *timing)
{
	enum {
		CORRECTION_PER_ERROR = 8
	};

	return timing->overhead / MAX(timing->calls, 1) / CORRECTION_PER_ERROR;
}

static inline bool timing_has_rough_average(const struct timing *timing)
{
	return 2 * timing->overhead > timing->total;
}

static inline bool timing_has_rough_figures(const struct timing *timing)
{
	return timing->calls && (timing_has_rough_average(timing) ||
				 timing_is_rough_at(timing, timing_percentile(timing, 99)));
}

/* Whether the probes take so much of a typical call that its time is rough. */
static inline bool timing_is_dominated(const struct timing *timing)
{
	return timing->calls &&
	       2 * (timing->overhead / timing->calls) > timing_percentile(timing, 50);
}

static inline uint64_t scale_count(uint64_t count, double factor)
{
	double scaled = (double)count * factor + 0.5;

	return scaled < 0x1p64 ? (uint64_t)scaled : UINT64_MAX;
}
