#include "base/clock.h"
#include "session/allowance.h"
#include "unit.h"

#define STEP (50 * MILLISECOND)

struct outcome {
	double cost;	 /* a share of one CPU */
	double estimate; /* of the time that has passed, from the time that was traced */
	unsigned rests;
};

/* Tracing takes `cpus` while it runs. Reports as the engine does: after each rest, and when it may.
 */
static struct outcome simulate(struct budget *budget, double cpus, uint64_t length)
{
	struct outcome outcome = { 0 };
	double unreported = 0;

	for (uint64_t end = budget->updated + length; budget->updated < end;) {
		bool traces = !budget->resting;

		budget_update(budget, budget->updated + STEP, traces,
			      traces ? (uint64_t)(cpus * STEP) : 0);
		outcome.cost += traces ? cpus * STEP / (double)length : 0;
		outcome.rests += traces && budget->resting;
		unreported += traces ? STEP : 0;
		if ((!traces && !budget->resting) || budget_can_report(budget) ||
		    budget->updated >= end) {
			outcome.estimate +=
				unreported * budget_take_factor(budget) / (double)length;
			unreported = 0;
		}
	}
	return outcome;
}

TEST(budget_never_rests_within_its_share_or_without_one)
{
	struct budget budget;

	budget_init(&budget, 0.2, SECOND);
	assert_int_equal(simulate(&budget, 0.19, 100 * SECOND).rests, 0);
	budget_init(&budget, 0, SECOND);
	assert_int_equal(simulate(&budget, 8, 100 * SECOND).rests, 0);
	assert_true(budget_take_factor(&budget) == 1);
}

TEST(budget_lets_a_short_spike_stay_exact)
{
	struct budget budget;

	budget_init(&budget, 0.2, SECOND);
	assert_int_equal(simulate(&budget, 1, SECOND / 2).rests, 0);
}

TEST(budget_holds_the_cost_to_its_share_and_scales_back_up)
{
	static const double costs[] = { 0.3, 1, 16 };
	struct budget budget;

	for (size_t i = 0; i < sizeof(costs) / sizeof(*costs); i++) {
		budget_init(&budget, 0.2, SECOND);

		struct outcome outcome = simulate(&budget, costs[i], 600 * SECOND);
		assert_float_equal(outcome.cost, 0.2, 0.005);
		assert_float_equal(outcome.estimate, 1, 0.001);
	}
}

TEST(budget_saves_up_no_more_than_a_few_seconds)
{
	struct budget budget;

	budget_init(&budget, 0.2, SECOND);
	simulate(&budget, 0, 1000 * SECOND);
	assert_int_not_equal(simulate(&budget, 1, SECOND).rests, 0);
}

TEST(budget_goes_back_to_continuous_when_the_load_falls)
{
	struct budget budget;

	budget_init(&budget, 0.2, SECOND);
	simulate(&budget, 2, 20 * SECOND);
	assert_int_equal(simulate(&budget, 0.01, 10 * SECOND).rests, 0);
	assert_true(budget_can_report(&budget));
}
