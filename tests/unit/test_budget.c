#include "session/budget.h"
#include "unit.h"

#include <math.h>

#define STEP MILLISECOND
#define HOOKING_COST (2 * MILLISECOND)

#define assert_near(value, expected, error) assert_true(fabs((value) - (expected)) <= (error))

/* The share of a CPU that probes would take at this time since the start. */
typedef double load(uint64_t time);

struct simulation {
	struct emitter emitter;
	struct budget budget;
	struct account account;
	double unreported, estimate, truth; /* in the cost of the calls */
	double worst_window;
	unsigned rests;
};

static void add_up(void *owner, UNUSED uint64_t time, double factor)
{
	struct simulation *run = owner;

	run->estimate += run->unreported * factor;
	run->unreported = 0;
}

/* Drives an account as a probe set does. */
static void simulate(struct simulation *run, double limit, load *cost_at, uint64_t length)
{
	double window[BUDGET_WINDOW / STEP] = { 0 };
	struct account *account = &run->account;
	uint64_t hooking = 0;

	*run = (struct simulation){ .emitter.end = NEVER,
				    .budget = { &run->emitter, limit, .capacity = 1 },
				    .account = { &run->budget, run, add_up, .owner = run } };
	account_join(account);
	account_run(account, 0);
	for (uint64_t now = STEP; now <= length; now += STEP) {
		double cost = account->is_running ? cost_at(now) * STEP : 0, in_window = 0;

		run->truth += cost_at(now) * STEP;
		run->unreported += cost;
		window[now / STEP % ARRAY_SIZE(window)] = cost / BUDGET_WINDOW;
		for (size_t i = 0; i < ARRAY_SIZE(window); i++)
			in_window += window[i];
		run->worst_window = MAX(run->worst_window, in_window);
		account_charge(account, now,
			       (struct cost){ (uint64_t)cost, (uint64_t)cost, hooking,
					      (uint64_t)cost / MICROSECOND });
		hooking = account->is_running == account->allowance.resting ? HOOKING_COST : 0;
		run->rests += account->is_running && account->allowance.resting;
		if (account->allowance.resting)
			account->is_running = false;
		else if (!account->is_running)
			account_run(account, now);
		if (now % SECOND == 0)
			budget_flush(&run->budget, now);
	}
	account_pause(account);
	vec_free(&run->budget.accounts);
}

static double light(UNUSED uint64_t time)
{
	return 0.18;
}

static double heavy(UNUSED uint64_t time)
{
	return 0.3;
}

static double flat_out(UNUSED uint64_t time)
{
	return 0.95;
}

static double late_storm(uint64_t time)
{
	return time > 8 * SECOND ? 0.95 : 0;
}

static double short_bursts(uint64_t time)
{
	return time % SECOND > 500 * MILLISECOND && time % SECOND <= 525 * MILLISECOND ? 0.95 : 0;
}

TEST(an_account_never_rests_within_its_share_or_without_one)
{
	struct simulation run;

	simulate(&run, 0.2, light, 10 * SECOND);
	assert_true(!run.rests && run.estimate == run.truth);
	simulate(&run, 0, flat_out, 10 * SECOND);
	assert_true(!run.rests && run.estimate == run.truth);
}

TEST(the_budget_holds_over_any_window_however_calm_it_was_before)
{
	load *const loads[] = { heavy, flat_out, late_storm, short_bursts };
	struct simulation run;

	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		simulate(&run, 0.2, loads[i], 10 * SECOND);
		assert_near(run.worst_window, 0.2, 0.02);
	}
}

TEST(hooking_is_paid_for_by_longer_rests)
{
	struct simulation run;

	simulate(&run, 0.01, heavy, 100 * SECOND);
	assert_true(run.rests * 2 * HOOKING_COST > SECOND / 2);
	assert_near((double)run.budget.unreported_cost / SECOND, 1, 0.02);
}

TEST(a_steady_load_is_scaled_back_up)
{
	struct simulation run;

	simulate(&run, 0.05, heavy, 10 * SECOND);
	assert_near(run.estimate / run.truth, 1, 0.01);
	assert_false(estimate_is_too_low(&run.account.estimate));
}

TEST(counts_that_come_late_are_scaled_by_the_rests_of_their_own_time)
{
	struct simulation run = { .emitter.end = NEVER,
				  .budget = { &run.emitter, .capacity = 1 },
				  .account = { &run.budget, &run, add_up, &run,
					       .counts_by_stack = true } };
	const struct cost slice = { .count = 100 };

	account_join(&run.account);
	account_run(&run.account, 0);
	account_charge(&run.account, BUDGET_WINDOW, slice);
	run.budget.withheld_hits = 100;
	budget_flush(&run.budget, BUDGET_WINDOW);

	run.account.is_running = false;
	account_charge(&run.account, 10 * BUDGET_WINDOW, (struct cost){ 0 });
	account_run(&run.account, 10 * BUDGET_WINDOW);
	account_charge(&run.account, 11 * BUDGET_WINDOW, slice);
	run.budget.withheld_hits = 0;
	run.unreported = (double)(run.budget.collected_hits = 200);
	budget_flush(&run.budget, 11 * BUDGET_WINDOW);
	assert_near(run.estimate, 1100, 0.001);
	vec_free(&run.budget.accounts);
}

TEST(an_estimate_is_a_lower_bound_where_the_probes_may_hold_the_work_back)
{
	struct simulation run;

	simulate(&run, 0.2, flat_out, 10 * SECOND);
	assert_true(estimate_is_too_low(&run.account.estimate));
}

TEST(a_burst_is_not_taken_to_have_lasted_through_its_rest)
{
	struct simulation run;

	simulate(&run, 0.2, short_bursts, 10 * SECOND);
	assert_int_equal(run.rests, 10);
	assert_near(run.estimate / run.truth, 0.9, 0.1);
	assert_true(estimate_is_too_low(&run.account.estimate));
}

TEST(a_budget_is_shared_by_sources_and_then_by_their_accounts)
{
	const char probes[] = "probes", graph[] = "graph";
	struct budget budget = { .limit = 1, .capacity = 0.5 };
	struct account accounts[] = { { &budget, .source = probes },
				      { &budget, .source = graph },
				      { &budget, .source = probes } };

	for (size_t i = 0; i < ARRAY_SIZE(accounts); i++)
		account_join(&accounts[i]);
	assert_true(account_share(&accounts[0]) == 0.125);
	assert_true(account_share(&accounts[1]) == 0.25);
	account_leave(&accounts[1]);
	assert_true(account_share(&accounts[2]) == 0.25);
	vec_free(&budget.accounts);
}

TEST(a_long_rest_that_no_count_stands_for_yet_makes_a_lower_bound)
{
	struct estimate estimate = { BUDGET_WINDOW, .is_steady = true };

	estimate_add_slice(&estimate, (struct stretch){ 1e7, .work = 10 });
	estimate_add_rest(&estimate, 90 * MILLISECOND);
	assert_near(estimate_take_factor(&estimate, 0), 10, 0.001);
	assert_false(estimate_is_too_low(&estimate));
	estimate_add_rest(&estimate, SECOND);
	assert_true(estimate_is_too_low(&estimate));
	estimate_end(&estimate);
	assert_true(estimate_is_too_low(&estimate));
}
