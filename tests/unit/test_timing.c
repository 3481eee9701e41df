#include "base/clock.h"
#include "model/timing.h"
#include "present/histogram.h"
#include "unit.h"

TEST(timing_markers_are_for_calls_strictly_over_a_limit)
{
	uint64_t limit = 10 * MICROSECOND, counts[MARKER_COUNT];
	struct timing timing = { 0 };

	assert_string_equal(timing_marker(limit), "");
	for (size_t i = 0; i < MARKER_COUNT; i++, limit *= 10) {
		assert_int_equal(*timing_marker(limit + 1), TIMING_MARKERS[i]);
		assert_int_equal(*timing_marker(10 * limit), TIMING_MARKERS[i]);
		timing_add_call(&timing, limit + 1, 0);
		timing_add_call(&timing, 10 * limit, 0);
	}
	timing_add_call(&timing, 10 * MICROSECOND, 0);
	timing_count_markers(&timing, counts);
	for (size_t i = 0; i < MARKER_COUNT; i++)
		assert_int_equal(counts[i], 2);
	vec_free(&timing.buckets);
}

TEST(timing_percentiles_are_at_most_a_tenth_too_high)
{
	for (uint64_t unit = 1; unit < SECOND; unit = unit * 3 + 1) {
		struct timing timing = { 0 };

		for (uint64_t i = 1000; i; i--)
			timing_add_call(&timing, i * unit, 0);
		assert_in_range(timing_percentile(&timing, 99), 990 * unit, 1000 * unit);
		assert_in_range(timing_percentile(&timing, 50), 500 * unit, 550 * unit);
		vec_free(&timing.buckets);
	}
}

TEST(timing_adds_up_through_events)
{
	struct timing part = { .flags = COUNT_PARTIAL }, sum = { 0 };

	timing_add_call(&sum, 700, 100);
	timing_add_call(&part, 700, 200);
	timing_add_call(&part, 30, 30);

	struct path_timing event = timing_as_event(&part, 1);
	timing_add(&sum, &event);
	assert_int_equal(sum.calls, 3);
	assert_int_equal(sum.total, 1430);
	assert_int_equal(sum.self, 330);
	assert_int_equal(sum.max, 700);
	assert_int_equal(sum.flags, COUNT_PARTIAL);
	assert_int_equal(sum.buckets.count, 2);
	assert_int_equal(sum.buckets.items[1].calls, 2);
	vec_free(&part.buckets);
	vec_free(&sum.buckets);
}

TEST(timing_scaled_keeps_its_average_and_maximum)
{
	struct timing timing = { 0 };
	uint64_t in_buckets = 0;

	for (uint64_t duration = 100; duration <= 700; duration += 100)
		timing_add_call(&timing, duration, duration / 2);
	timing_scale(&timing, 2.4);
	vec_foreach(bucket, &timing.buckets)
		in_buckets += bucket->calls;
	assert_int_equal(timing.calls, 17);
	assert_int_equal(in_buckets, 17);
	assert_int_equal(timing.total, 17 * 400);
	assert_int_equal(timing.self, 17 * 200);
	assert_int_equal(timing.max, 700);
	assert_int_equal(timing.flags, COUNT_ESTIMATED);
	vec_free(&timing.buckets);
}

TEST(timing_bars_run_from_the_fastest_call_to_the_slowest)
{
	static const struct timing_bar expected[] = {
		{ 100, 200, 2 }, { 200, 500, 0 }, { 500, 1000, 0 }, { 1000, 2000, 1 }
	};
	struct timing timing = { 0 };

	timing_add_call(&timing, 101, 0);
	timing_add_call(&timing, 200, 0);
	timing_add_call(&timing, 1001, 0);

	timing_bar_vec bars = timing_bars(&timing);
	assert_int_equal(bars.count, ARRAY_SIZE(expected));
	assert_memory_equal(bars.items, expected, sizeof(expected));
	vec_free(&bars);
	vec_free(&timing.buckets);
}

TEST(a_short_histogram_gives_no_fast_call_the_marker_of_a_slow_one)
{
	struct timing timing = { 0 };

	timing_add_call(&timing, 700, 0);
	timing_add_call(&timing, 3000000, 0);
	timing_add_call(&timing, 30000000, 0);

	struct histogram histogram = histogram_of_timing(xstrdup(""), &timing);
	histogram_fit(&histogram, 3);
	assert_int_equal(histogram.bars.count, 3);
	assert_string_equal(histogram.bars.items[0].highest.text, "1.0 us");
	histogram_fit(&histogram, 2);
	assert_int_equal(histogram.bars.items[0].calls, 2);
	assert_string_equal(histogram.bars.items[0].marker, "");
	histogram_free(&histogram);
	vec_free(&timing.buckets);
}
