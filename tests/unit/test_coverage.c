#include "sources/cpu/coverage.h"
#include "unit.h"

/* A second at a time, of 200 ms of CPU time that is sampled at 1,000 Hz. */
static bool is_low_after(struct coverage *coverage, int seconds, uint64_t samples, double switches)
{
	struct usage_totals *totals = &coverage->usage->totals;
	bool is_low = false;

	while (seconds--) {
		totals->used += 200 * MILLISECOND;
		totals->sampled += samples * MILLISECOND;
		totals->knows_switches = coverage->usage->wants_switches;
		totals->switches += totals->knows_switches ? switches : 0;
		is_low = coverage_is_low(coverage, MILLISECOND, 10 * MICROSECOND);
	}
	return is_low;
}

TEST(coverage_is_low_once_missing_samples_are_beyond_doubt_and_until_a_restart)
{
	struct coverage coverage = { .usage = &(struct scope_usage){ 0 } };

	assert_false(is_low_after(&coverage, 1, 100, 100));
	assert_true(is_low_after(&coverage, 2, 100, 100));
	coverage_restart(&coverage);
	assert_false(is_low_after(&coverage, 1, 200, 100));
}

TEST(coverage_allows_for_wakings_but_saves_none_up)
{
	struct coverage coverage = { .usage = &(struct scope_usage){ 0 } };

	assert_false(is_low_after(&coverage, 10, 100, 20000));
	assert_true(is_low_after(&coverage, 10, 100, 100));
}

TEST(coverage_that_is_nearly_whole_costs_no_survey)
{
	struct coverage coverage = { .usage = &(struct scope_usage){ 0 } };

	assert_false(is_low_after(&coverage, 1000, 180, 0));
	assert_false(coverage.usage->wants_switches);
}
