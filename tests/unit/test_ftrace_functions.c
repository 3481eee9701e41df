#include "sources/ftrace/ftrace_functions.h"
#include "unit.h"

#define LIST                                                                                       \
	"foo\nfoo.part.0\n__ftrace_invalid_address___64\nfoo_bar\nfoo.isra.0.cold\nbar [net]\n"    \
	"foo [disk]\n"

static void expect(const char *patterns, const char *expected)
{
	struct ftrace_functions functions;
	text_buffer places = { 0 }, singly = { 0 };
	text_list list = { 0 };

	ftrace_functions_parse(&functions, xstrdup(LIST));
	text_list_split(&list, patterns, " ");

	u32_vec matches = ftrace_functions_match(&functions, &list);
	vec_foreach(place, &matches)
		text_append(&places, "%u", *place);
	for (size_t i = 0; i < functions.list.count; i++)
		if (ftrace_patterns_match(&list, &functions.list.items[i]))
			text_append(&singly, "%zu", i);
	assert_string_equal(places.count ? places.items : "", expected);
	assert_string_equal(singly.count ? singly.items : "", expected);
	vec_free(&matches);
	vec_free(&places);
	vec_free(&singly);
	text_list_free(&list);
	ftrace_functions_free(&functions);
}

TEST(ftrace_names_cover_the_compilers_copies)
{
	expect("foo", "0146");
	expect("foo.part.0", "1");
	expect("fo", "");
}

TEST(ftrace_patterns_take_globs_and_modules)
{
	expect("*bar", "35");
	expect("*", "013456");
	expect("f?o_[a-c]ar bar", "35");
	expect("foo:mod:disk", "6");
	expect(":mod:n*", "5");
}

TEST(ftrace_globs_cover_the_compilers_copies)
{
	expect("f*o", "0146");
	expect("f?o.isra.?", "4");
	expect("f*o:mod:disk", "6");
	expect("f?", "");
}

static void expect_spelling(const char *patterns, const char *expected)
{
	struct ftrace_functions functions;
	text_list list = { 0 };

	ftrace_functions_parse(&functions, xstrdup(LIST));
	text_list_split(&list, patterns, " ");

	text_list words = ftrace_functions_spell(&functions, &list);
	char *text = text_list_join(&words, " ");
	assert_string_equal(text, expected);
	free(text);
	text_list_free(&words);
	text_list_free(&list);
	ftrace_functions_free(&functions);
}

TEST(ftrace_roots_are_spelt_so_that_the_kernel_takes_the_copies_too)
{
	expect_spelling("f*o", "f*o f*o.*");
	expect_spelling("*bar f*", "*bar f*");
	expect_spelling("*.isra.0", "*.isra.0.*");
	expect_spelling("foo", "foo foo.part.0 foo.isra.0.cold");
	expect_spelling("b*:mod:net [^f]ar", "bar");
}
