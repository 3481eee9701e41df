#include "base/clock.h"
#include "model/counts.h"
#include "unit.h"

enum {
	TASK = 1,
	STACK = 2
};

static void add_sample(struct counts *counts, uint64_t time, uint64_t weight)
{
	counts_add(counts,
		   &(struct event){ EVENT_SAMPLE, time, .sample = { TASK, STACK, weight } });
}

static uint64_t rate_at(struct counts *counts, uint64_t time)
{
	counts_add(counts, &(struct event){ .kind = EVENT_TICK, .time = time });

	struct window window = counts_window(counts);
	return (uint64_t)window_rate(&window, COUNTER_SAMPLE_WEIGHT, pair_key(TASK, STACK), 0);
}

TEST(the_window_forgets_what_the_total_keeps)
{
	struct counts counts = { 0 };

	assert_int_equal(rate_at(&counts, 0), 0);
	add_sample(&counts, SECOND / 4, 100);
	assert_int_equal(rate_at(&counts, SECOND / 2), 200);
	assert_int_equal(rate_at(&counts, WINDOW_SECONDS * SECOND), 100 / WINDOW_SECONDS);
	assert_int_equal(rate_at(&counts, WINDOW_SECONDS * SECOND + 1), 0);
	/* The first second's slot is in the window again. */
	assert_int_equal(rate_at(&counts, (TALLY_SLOTS + 1) * SECOND), 0);
	assert_int_equal(counts.total.weight, 100);
	counts_free(&counts);
}

TEST(a_late_sample_counts_in_the_total_and_in_no_other_second)
{
	struct counts counts = { 0 };

	add_sample(&counts, (TALLY_SLOTS + 1) * SECOND, 100);
	add_sample(&counts, SECOND, 5000);
	assert_int_equal(rate_at(&counts, (TALLY_SLOTS + 1) * SECOND), 100 / WINDOW_SECONDS);
	assert_int_equal(counts.total.weight, 5100);
	assert_int_equal(counts.total.samples, 2);
	counts_free(&counts);
}

TEST(after_a_reset_the_window_starts_there)
{
	struct counts counts = { .since = 5 * SECOND + SECOND / 2 };

	add_sample(&counts, 5 * SECOND + 1, 5000);
	add_sample(&counts, 6 * SECOND, 300);
	assert_int_equal(rate_at(&counts, 7 * SECOND), 200);
	assert_int_equal(counts.total.weight, 300);
	counts_free(&counts);
}

static void add_call(struct counts *counts, uint64_t function, uint64_t duration)
{
	const uint64_t step[STEP_FIELDS] = {
		[STEP_FUNCTION] = function, [STEP_DURATION] = duration
	};

	counts_add(counts, &(struct event){ EVENT_KEPT_CALL, SECOND,
					    .kept_call.steps = { step, STEP_FIELDS } });
}

TEST(each_root_keeps_its_slowest_calls)
{
	struct counts counts = { 0 };

	add_call(&counts, 1, 1);
	for (uint64_t i = 0; i < 100; i++)
		add_call(&counts, 2, i * 37 % 100);
	assert_int_equal(counts.slow_calls.count, 1 + KEPT_CALLS_PER_ROOT);
	vec_foreach(slow, &counts.slow_calls) {
		const uint64_t *root = slow->call.steps.items;

		assert_true(root[STEP_FUNCTION] == 1 ||
			    root[STEP_DURATION] >= 100 - KEPT_CALLS_PER_ROOT);
	}
	counts_free(&counts);
}

TEST(clearing_tracing_leaves_samples_and_earlier_copies_alone)
{
	struct counts counts = { 0 }, copy;

	add_sample(&counts, SECOND, 100);
	add_call(&counts, 1, 7);
	counts_add(&counts, &(struct event){ EVENT_PATH_TIMING, SECOND,
					     .path_timing = { .path = 1, .calls = 3 } });
	counts_copy(&copy, &counts);
	counts_clear_tracing(&counts, SECOND);
	assert_int_equal(map_value(&counts.total.counters[COUNTER_PATH_CALLS], 1), 0);
	assert_int_equal(counts.slow_calls.count, 0);
	assert_int_equal(rate_at(&counts, SECOND), 100);
	counts_free(&counts);

	assert_int_equal(map_value(&copy.total.counters[COUNTER_PATH_CALLS], 1), 3);
	assert_int_equal(copy.slow_calls.items[0].call.steps.items[STEP_DURATION], 7);
	assert_int_equal(rate_at(&copy, SECOND), 100);
	counts_free(&copy);
}
