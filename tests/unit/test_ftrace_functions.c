#include "sources/ftrace/ftrace_functions.h"
#include "unit.h"

static void expect(const char *patterns, const char *expected)
{
	struct ftrace_functions functions;
	text_buffer places = { 0 }, singly = { 0 };
	text_list list = { 0 };

	ftrace_functions_parse(&functions,
			       xstrdup("foo\nfoo.part.0\n__ftrace_invalid_address___64\nfoo_"
				       "bar\nfoo.isra.0.cold\nbar [net]\nfoo [disk]\n"));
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
