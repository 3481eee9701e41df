#include "base/clock.h"
#include "base/units.h"
#include "unit.h"

TEST(counts_are_grouped_by_thousands)
{
	assert_string_equal(units_count(0).text, "0");
	assert_string_equal(units_rate(6.1e24).text, "6.1e+24");
	assert_string_equal(units_count(999).text, "999");
	assert_string_equal(units_count(1234567).text, "1,234,567");
	assert_string_equal(units_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

TEST(durations_take_the_largest_unit_that_fits)
{
	assert_string_equal(units_duration(999).text, "999 ns");
	assert_string_equal(units_duration(6100).text, "6.1 us");
	assert_string_equal(units_duration(412300).text, "412 us");
	assert_string_equal(units_duration(2 * SECOND).text, "2.0 s");
}

TEST(a_small_share_is_never_shown_as_none)
{
	assert_string_equal(units_share(1, 100000).text, "<0.1%");
	assert_string_equal(units_share(0, 100000).text, "0.0%");
	assert_string_equal(units_share(0, 0).text, "0.0%");
	assert_string_equal(units_share(182, 1000).text, "18.2%");
}

TEST(durations_are_read_with_or_without_a_unit)
{
	static const char *const bad[] = { "", "ms", "-1", "1 h", "nan", "1e30", "1 msx" };
	uint64_t ns;

	assert_true(units_parse_duration("1.5 ms", SECOND, &ns));
	assert_int_equal(ns, 1500000);
	assert_true(units_parse_duration("250", MICROSECOND, &ns));
	assert_int_equal(ns, 250000);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(units_parse_duration(bad[i], SECOND, &ns));
}

TEST(ranges_are_read_as_the_kernel_writes_them)
{
	static const char *const bad[] = { "", "3-1", "1-", "a", "0,64" };
	static const uint32_t expected[] = { 0, 2, 3, 4 };
	u32_vec numbers = { 0 };

	assert_true(units_parse_ranges("0,2-4,3\n", 63, &numbers));
	assert_int_equal(numbers.count, ARRAY_SIZE(expected));
	assert_memory_equal(numbers.items, expected, sizeof(expected));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(units_parse_ranges(bad[i], 63, &numbers));
	vec_free(&numbers);
}
