#include "base/clock.h"
#include "sources/ftrace/narrowing.h"
#include "unit.h"

enum {
	ROOT = 1,
	COMMON,
	SLEEPER,
	RARE
};

#define FAST (5 * MICROSECOND)
#define SLOW (20 * MILLISECOND)
#define BUDGET 0.2

struct bench {
	struct narrowing narrowing;
	struct map sleepers;
	uint64_t now, interrupted;
};

/* A chain of calls from the root down, ending in 0, with the time spent in the last one. */
static bool observe(struct bench *bench, const uint32_t *chain, uint64_t time)
{
	struct traced_call call = { .start = bench->now,
				    .end = bench->now + time,
				    .interrupted = bench->interrupted };

	for (uint64_t depth = 0; chain[depth]; depth++)
		vec_push(&call.steps,
			 { chain[depth], depth, 0, time, chain[depth + 1] ? 0 : time });
	bench->now += time;

	bool whole = narrowing_observe(&bench->narrowing, &call, &bench->sleepers, 0);
	vec_free(&call.steps);
	return whole;
}

#define OBSERVE(bench, time, ...) observe(bench, (const uint32_t[]){ __VA_ARGS__, 0 }, time)

/* How many such calls it takes to start a burst; 0 if twenty do not. */
static int count_strikes(struct bench *bench, const uint32_t *chain, uint64_t time)
{
	for (int calls = 1; calls <= 20; calls++) {
		observe(bench, chain, time);
		if (bench->narrowing.wants_burst)
			return calls;
	}
	return 0;
}

#define STRIKES(bench, time, ...) count_strikes(bench, (const uint32_t[]){ __VA_ARGS__, 0 }, time)

/* Lets a burst run to its end, at `cost` a second. Returns how long that took. */
static uint64_t finish_burst(struct bench *bench, uint64_t cost)
{
	uint64_t began = bench->now;

	while (bench->narrowing.wants_burst) {
		bench->now += SECOND / 10;
		narrowing_update(&bench->narrowing, bench->now, cost / 10, BUDGET);
	}
	narrowing_narrowed(&bench->narrowing, bench->now);
	return bench->now - began;
}

static struct bench start(unsigned depth_limit)
{
	struct bench bench = { .now = SECOND };

	narrowing_init(&bench.narrowing, depth_limit);
	narrowing_widened(&bench.narrowing, bench.now);
	map_insert(&bench.sleepers, SLEEPER);
	return bench;
}

static struct bench start_narrowed(unsigned depth_limit)
{
	struct bench bench = start(depth_limit);

	assert_true(OBSERVE(&bench, FAST, ROOT, COMMON));
	assert_true(OBSERVE(&bench, FAST, ROOT, COMMON, SLEEPER));
	assert_true(finish_burst(&bench, 0) < SECOND);
	bench.now = bench.narrowing.next_burst;
	return bench;
}

static void end(struct bench *bench)
{
	narrowing_free(&bench->narrowing);
	map_free(&bench->sleepers);
}

TEST(narrowing_stays_while_calls_are_explained)
{
	struct bench bench = start_narrowed(0);

	assert_int_equal(bench.narrowing.learned.count, 3);
	assert_false(OBSERVE(&bench, 2 * FAST, ROOT, COMMON));
	assert_int_equal(STRIKES(&bench, SLOW, ROOT, COMMON, SLEEPER), 0);
	bench.interrupted = SLOW - FAST;
	assert_int_equal(STRIKES(&bench, SLOW, ROOT, COMMON), 0);
	assert_int_equal(bench.narrowing.late.count, 0);
	end(&bench);
}

TEST(narrowing_relearns_until_it_has_seen_the_slow_path)
{
	struct bench bench = start_narrowed(0);

	assert_int_equal(STRIKES(&bench, SLOW, ROOT, COMMON), 2);
	narrowing_widened(&bench.narrowing, bench.now);
	OBSERVE(&bench, FAST, ROOT, COMMON);
	narrowing_update(&bench.narrowing, bench.now += 3 * SECOND, 0, BUDGET);
	assert_true(bench.narrowing.wants_burst);

	assert_true(OBSERVE(&bench, SLOW, ROOT, COMMON, RARE));
	assert_true(finish_burst(&bench, 0) < SECOND);
	assert_int_equal(bench.narrowing.late.count, 1);
	assert_non_null(map_find(&bench.narrowing.late, RARE));
	bench.now = bench.narrowing.next_burst;
	assert_int_equal(STRIKES(&bench, SLOW, ROOT), 2);
	end(&bench);
}

TEST(narrowing_relearns_when_a_known_function_has_a_new_caller)
{
	struct bench bench = start_narrowed(0);

	assert_int_equal(STRIKES(&bench, FAST, ROOT, SLEEPER), 0);
	assert_int_equal(STRIKES(&bench, SLOW, ROOT, SLEEPER), 2);
	end(&bench);
}

TEST(narrowing_is_slower_to_chase_delays_that_strike_all_over)
{
	struct bench bench = start(0);

	for (uint32_t callee = 10; callee < 20; callee++)
		OBSERVE(&bench, FAST, ROOT, callee);
	finish_burst(&bench, 0);
	bench.now = bench.narrowing.next_burst;
	for (uint32_t callee = 10; callee < 19; callee++)
		OBSERVE(&bench, SLOW, ROOT, callee);
	assert_int_equal(STRIKES(&bench, SLOW, ROOT, 19), 7);
	end(&bench);
}

TEST(narrowing_expects_no_callees_at_the_depth_limit)
{
	struct bench bench = start_narrowed(2);

	assert_int_equal(STRIKES(&bench, SLOW, ROOT, COMMON), 0);
	end(&bench);
}

TEST(narrowing_learns_an_idle_root_when_it_first_runs)
{
	struct bench bench = start(0);

	assert_int_equal(finish_burst(&bench, 0), SECOND);
	bench.now = bench.narrowing.next_burst;
	assert_false(OBSERVE(&bench, FAST, ROOT));
	assert_true(bench.narrowing.wants_burst);
	end(&bench);
}

TEST(narrowing_pays_for_a_burst_before_the_next)
{
	struct bench bench = start(0);

	OBSERVE(&bench, FAST, ROOT);
	/* Its 0.3 s cost 2.1 s, which is the budget of 10.5 s. */
	finish_burst(&bench, 7 * SECOND);
	bench.now += 11 * SECOND;
	assert_int_equal(STRIKES(&bench, SLOW, ROOT), 0);
	bench.now += SECOND;
	assert_int_equal(STRIKES(&bench, SLOW, ROOT), 1);
	end(&bench);
}

TEST(narrowing_hurries_once_for_an_idle_root_and_pays_afterwards)
{
	struct bench bench = start(0);

	finish_burst(&bench, 2 * SECOND);
	assert_int_equal(STRIKES(&bench, FAST, ROOT), 1);
	assert_false(narrowing_knows_root(&bench.narrowing, ROOT));
	narrowing_widened(&bench.narrowing, bench.now);
	finish_burst(&bench, 2 * SECOND);
	bench.now += 19 * SECOND;
	assert_int_equal(STRIKES(&bench, FAST, ROOT), 0);
	bench.now += SECOND;
	assert_int_equal(STRIKES(&bench, FAST, ROOT), 1);
	end(&bench);
}

/* An hour at 1.9% of a CPU, with a budget of 20%. */
static struct bench wait_quietly(void)
{
	struct bench bench = start(0);

	bench.narrowing.knows_cost = true;
	for (int second = 0; second < 3600; second++)
		narrowing_update(&bench.narrowing, bench.now += SECOND, 19 * MILLISECOND, BUDGET);
	assert_true(bench.narrowing.wants_burst);
	return bench;
}

TEST(narrowing_waits_for_an_idle_root_while_that_is_cheap)
{
	struct bench bench = wait_quietly();

	assert_true(OBSERVE(&bench, FAST, ROOT, COMMON));
	assert_int_equal(finish_burst(&bench, 0), 300 * MILLISECOND);
	assert_true(narrowing_knows_root(&bench.narrowing, ROOT));
	assert_int_equal(bench.narrowing.late.count, 0);
	end(&bench);
}

TEST(narrowing_stops_waiting_as_soon_as_the_machine_is_busy)
{
	struct bench bench = wait_quietly();

	assert_int_equal(finish_burst(&bench, SECOND / 2), 300 * MILLISECOND);
	end(&bench);
}

TEST(narrowing_does_not_know_a_root_that_it_has_seen_only_at_the_depth_limit)
{
	struct bench bench = start_narrowed(3);

	assert_false(narrowing_knows_root(&bench.narrowing, SLEEPER));
	assert_int_equal(STRIKES(&bench, FAST, SLEEPER), 1);
	end(&bench);
}

TEST(narrowing_remembers_slow_calls_until_a_burst_has_seen_their_like)
{
	struct bench bench = start_narrowed(0);

	STRIKES(&bench, SLOW, ROOT, COMMON);
	narrowing_widened(&bench.narrowing, bench.now);
	OBSERVE(&bench, FAST, ROOT, COMMON);
	assert_int_equal(map_value(&bench.narrowing.unexplained, COMMON), SLOW);
	OBSERVE(&bench, SLOW, ROOT, COMMON, RARE);
	assert_int_equal(bench.narrowing.unexplained.count, 0);
	end(&bench);
}

TEST(narrowing_gives_up_on_a_delay_that_it_cannot_find)
{
	struct bench bench = start_narrowed(0);

	STRIKES(&bench, SLOW, ROOT, COMMON);
	narrowing_widened(&bench.narrowing, bench.now);
	assert_true(finish_burst(&bench, SECOND) <= SECOND);
	bench.now = bench.narrowing.next_burst;
	assert_int_equal(STRIKES(&bench, SLOW, ROOT, COMMON), 0);
	assert_int_equal(STRIKES(&bench, 3 * SLOW, ROOT, COMMON), 4);
	end(&bench);
}

TEST(narrowing_calls_a_call_partial_that_began_before_the_burst)
{
	struct bench bench = start(0);

	bench.now--;
	assert_false(OBSERVE(&bench, SLOW, ROOT));
	end(&bench);
}
