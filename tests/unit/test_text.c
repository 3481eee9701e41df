#include "base/suggest.h"
#include "base/text.h"
#include "unit.h"

static void expect_and_free(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	free(text);
}

TEST(sanitised_text_is_one_line_of_harmless_utf8)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "a b;<c>=é日😀", "a b;<c>=é日😀" },
		{ "a\nb\x1b[2J\x7f", "a\\x0ab\\x1b[2J\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" },			/* the one-character CSI */
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },		/* a line separator */
		{ "\xc0\xaf", "\\xc0\\xaf" },			/* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },		/* a surrogate */
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, /* past Unicode */
		{ "z\xe6\x97", "z\\xe6\\x97" },			/* cut short */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect_and_free(text_sanitize(cases[i][0]), cases[i][1]);
		expect_and_free(text_sanitize(cases[i][1]), cases[i][1]);
	}
}

TEST(a_number_is_decimal_digits_within_its_limit)
{
	static const char *const refused[] = { "", "-1", "+1", " 1", "1 ", "0x1", "1.0", "101" };
	uint64_t number;

	assert_true(text_to_number("0100", 100, &number));
	assert_int_equal(number, 100);
	assert_false(text_to_number("18446744073709551616", UINT64_MAX, &number));
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_false(text_to_number(refused[i], 100, &number));
}

TEST(lines_come_one_by_one_with_or_without_a_last_newline)
{
	char text[] = " one\t\n\nthree", *rest = text;

	assert_string_equal(text_trim(text_next_line(&rest)), "one");
	assert_string_equal(text_next_line(&rest), "");
	assert_string_equal(text_next_line(&rest), "three");
	assert_null(text_next_line(&rest));
}

TEST(a_split_list_has_each_word_once)
{
	text_list list = { 0 };

	expect_and_free(text_list_join(&list, "|"), "");
	text_list_split(&list, " b, a ,,b", ",");
	text_list_split(&list, "c a", " ");
	expect_and_free(text_list_join(&list, "|"), "b|a|c");
	text_list_free(&list);
}

static void expect_phrase(const char *wanted, const char *phrase)
{
	static const char *const names[] = { "vfs_readv", "vfs_read", "vfs_read",  "vfs_readlink",
					     "vfs_write", "add(int)", "__vfs_read" };
	struct suggestions suggestions = { .wanted = wanted };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		suggest_consider(&suggestions, names[i]);
	assert_string_equal(suggest_phrase(&suggestions), phrase);
}

TEST(suggestions_are_the_nearest_three_names)
{
	expect_phrase("vfs_wirte", "; did you mean vfs_write?");
	expect_phrase("vfs_raed", "; did you mean vfs_read or vfs_readv?");
	expect_phrase("READ", "; did you mean vfs_read, vfs_readv or __vfs_read?");
	expect_phrase("ad", "; did you mean add(int)?");
	expect_phrase("schedule", "");
}
