#include "base/clock.h"
#include "session/budget.h"
#include "unit.h"

#define STEP (50 * MILLISECOND)

struct outcome {
	double cost;	 /* a share of one CPU */
	double estimate; /* of the time that has passed, from the time that was traced */
	unsigned rests;
};

/* Tracing takes `cpus` while it runs. Reports as the engine does: after each rest, and when it may.
 */
static struct outcome simulate(struct allowance *allowance, double cpus, uint64_t length)
{
	struct outcome outcome = { 0 };
	double unreported = 0;

	for (uint64_t end = allowance->updated + length; allowance->updated < end;) {
		bool traces = !allowance->resting;

		allowance_update(allowance, allowance->updated + STEP, traces,
				 traces ? (uint64_t)(cpus * STEP) : 0);
		outcome.cost += traces ? cpus * STEP / (double)length : 0;
		outcome.rests += traces && allowance->resting;
		unreported += traces ? STEP : 0;
		if ((!traces && !allowance->resting) || allowance_can_report(allowance) ||
		    allowance->updated >= end) {
			outcome.estimate +=
				unreported * allowance_take_factor(allowance) / (double)length;
			unreported = 0;
		}
	}
	return outcome;
}

TEST(an_allowance_never_rests_within_its_share_or_without_one)
{
	struct allowance allowance;

	allowance_init(&allowance, 0.2, SECOND);
	assert_int_equal(simulate(&allowance, 0.19, 100 * SECOND).rests, 0);
	allowance_init(&allowance, 0, SECOND);
	assert_int_equal(simulate(&allowance, 8, 100 * SECOND).rests, 0);
	assert_true(allowance_take_factor(&allowance) == 1);
}

TEST(an_allowance_lets_a_short_spike_stay_exact)
{
	struct allowance allowance;

	allowance_init(&allowance, 0.2, SECOND);
	assert_int_equal(simulate(&allowance, 1, SECOND / 2).rests, 0);
}

TEST(an_allowance_holds_the_cost_to_its_share_and_scales_back_up)
{
	static const double costs[] = { 0.3, 1, 16 };
	struct allowance allowance;

	for (size_t i = 0; i < sizeof(costs) / sizeof(*costs); i++) {
		allowance_init(&allowance, 0.2, SECOND);

		struct outcome outcome = simulate(&allowance, costs[i], 600 * SECOND);
		assert_float_equal(outcome.cost, 0.2, 0.005);
		assert_float_equal(outcome.estimate, 1, 0.001);
	}
}

TEST(an_allowance_saves_up_no_more_than_a_few_seconds)
{
	struct allowance allowance;

	allowance_init(&allowance, 0.2, SECOND);
	simulate(&allowance, 0, 1000 * SECOND);
	assert_int_not_equal(simulate(&allowance, 1, SECOND).rests, 0);
}

TEST(an_allowance_goes_back_to_continuous_when_the_load_falls)
{
	struct allowance allowance;

	allowance_init(&allowance, 0.2, SECOND);
	simulate(&allowance, 2, 20 * SECOND);
	assert_int_equal(simulate(&allowance, 0.01, 10 * SECOND).rests, 0);
	assert_true(allowance_can_report(&allowance));
}

TEST(a_budget_is_shared_by_sources_and_then_by_their_accounts)
{
	const char probes[] = "probes", graph[] = "graph";
	struct budget budget = { .limit = 0.5 };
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
