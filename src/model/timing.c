#include "model/timing.h"

#include "base/clock.h"

#define LONGEST_DURATION (1000000 * SECOND)

/* `*rank` is its place among all the limits that there can be. */
static uint64_t ranked_limit(uint64_t duration, uint32_t *rank)
{
	uint64_t step = 1, decades = 0;

	duration = MIN(duration, LONGEST_DURATION);
	for (; duration > 100 * step; decades++)
		step *= 10;

	uint64_t steps = (duration + step - 1) / step;
	*rank = (uint32_t)(90 * decades + steps);
	return steps * step;
}

size_t buckets_add(bucket_vec *buckets, uint64_t value, uint64_t calls)
{
	size_t after = vec_count_up_to(buckets, value, value);

	if (after && buckets->items[after - 1].value == value)
		buckets->items[--after].calls += calls;
	else if (calls)
		vec_insert(buckets, after, (struct bucket){ value, calls });
	return after;
}

void timing_add_call(struct timing *timing, uint64_t duration, uint64_t self)
{
	timing->calls++;
	timing->total += duration;
	timing->self += self;
	timing->max = MAX(timing->max, duration);

	uint32_t rank;
	uint64_t limit = ranked_limit(duration, &rank);
	bucket_vec *buckets = &timing->buckets;
	uint32_t guess = rank - timing->absent_buckets;

	if (guess < buckets->count && buckets->items[guess].value == limit)
		buckets->items[guess].calls++;
	else
		timing->absent_buckets = rank - (uint32_t)buckets_add(buckets, limit, 1);
}

void timing_add(struct timing *timing, const struct path_timing *more)
{
	timing->calls += more->calls;
	timing->total += more->total;
	timing->self += more->self;
	timing->max = MAX(timing->max, more->max);
	timing->flags |= more->flags;
	timing->entries += more->entries;
	timing->overhead += more->overhead;
	timing->longest_rough = MAX(timing->longest_rough, more->longest_rough);
	timing->order = MIN(timing->order ?: more->order, more->order ?: timing->order);
	timing->lines = more->lines;
	timing->system_call = more->system_call;
	for (size_t i = 0; i + 1 < more->histogram.count; i += 2)
		buckets_add(&timing->buckets,
			    ranked_limit(more->histogram.items[i], &(uint32_t){ 0 }),
			    more->histogram.items[i + 1]);
}

struct path_timing timing_as_event(const struct timing *timing, uint32_t path)
{
	return (struct path_timing){
		.path = path,
		.flags = timing->flags,
		.calls = timing->calls,
		.total = timing->total,
		.self = timing->self,
		.max = timing->max,
		.histogram = buckets_as_pairs(&timing->buckets),
		.entries = timing->entries,
		.overhead = timing->overhead,
		.longest_rough = timing->longest_rough,
		.order = timing->order,
		.lines = timing->lines ?: "",
		.system_call = timing->system_call ?: "",
	};
}

void timing_scale(struct timing *timing, double factor)
{
	uint64_t seen = 0, given = 0;

	/* Round the running sum, so that the buckets still add up to the calls. */
	vec_foreach(bucket, &timing->buckets) {
		seen += bucket->calls;
		bucket->calls = scale_count(seen, factor) - given;
		given += bucket->calls;
	}

	/* Sums grow as much as the rounded count did, so that averages stay as measured. */
	double applied = seen ? (double)given / (double)seen : factor;
	timing->calls = seen ? given : scale_count(timing->calls, factor);
	timing->total = scale_count(timing->total, applied);
	timing->self = scale_count(timing->self, applied);
	timing->overhead = scale_count(timing->overhead, applied);
	timing->flags |= COUNT_ESTIMATED;
}

uint64_t timing_percentile(const struct timing *timing, unsigned percent)
{
	uint64_t seen = 0;

	vec_foreach(bucket, &timing->buckets) {
		seen += bucket->calls;
		if (seen * 100 >= timing->calls * percent)
			return MIN(bucket->value, timing->max);
	}
	return timing->max;
}

/* 0 for no marker, else its place in TIMING_MARKERS plus one. */
static size_t marker_rank(uint64_t duration)
{
	size_t rank = 0;

	for (uint64_t over = 10 * MICROSECOND; rank < MARKER_COUNT && duration > over; over *= 10)
		rank++;
	return rank;
}

const char *timing_marker(uint64_t duration)
{
	static const char *const markers[MARKER_COUNT + 1] = { "", "+", "!", "#", "*", "@", "$" };

	return markers[marker_rank(duration)];
}

void timing_count_markers(const struct timing *timing, uint64_t counts[MARKER_COUNT])
{
	memset(counts, 0, MARKER_COUNT * sizeof(*counts));
	vec_foreach(bucket, &timing->buckets)
		if (marker_rank(bucket->value))
			counts[marker_rank(bucket->value) - 1] += bucket->calls;
}

static struct timing_bar next_bar(struct timing_bar bar)
{
	uint64_t leading = bar.limit;

	while (leading >= 10)
		leading /= 10;
	return (struct timing_bar){ bar.limit, leading == 2 ? bar.limit / 2 * 5 : bar.limit * 2,
				    0 };
}

timing_bar_vec timing_bars(const struct timing *timing)
{
	timing_bar_vec bars = { 0 };
	struct timing_bar bar = { 0, 1, 0 };

	vec_foreach(bucket, &timing->buckets) {
		for (; bucket->value > bar.limit; bar = next_bar(bar))
			if (bar.calls || bars.count)
				vec_push(&bars, bar);
		bar.calls += bucket->calls;
	}
	if (bar.calls)
		vec_push(&bars, bar);
	return bars;
}
