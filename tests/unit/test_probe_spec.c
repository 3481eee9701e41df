#include "model/probe_spec.h"
#include "present/probe_figures.h"
#include "symbols/dwarf/signature.h"
#include "unit.h"

static void check_target(const char *text, const char *image, const char *function,
			 const char *clauses)
{
	struct probe_spec spec;
	struct error error;

	assert_true(probe_spec_parse(&spec, text, &error));
	assert_string_equal(spec.image ?: "", image);
	assert_string_equal(spec.function, function);
	assert_string_equal(spec.clauses, clauses);
	probe_spec_free(&spec);
}

TEST(a_probe_splits_into_image_function_and_clauses)
{
	check_target("add", "", "add", "");
	check_target("  libc:malloc\tsum=arg0   time ", "libc", "malloc", " sum=arg0 time");
	check_target("ns::f(int, char const*) const if n>=-1", "", "ns::f(int, char const*) const",
		     " if n>=-1");
	check_target("/opt/a b/app:A::operator=(A const&) wide", "/opt/a b/app",
		     "A::operator=(A const&)", " wide");
	check_target("bool operator==<int>(a::b) time", "", "bool operator==<int>(a::b)", " time");
	check_target("time", "", "time", "");
	check_target("libc:time time", "libc", "time", " time");
}

TEST(a_colon_may_be_part_of_the_image_or_of_the_function)
{
	check_target("/b/10:30/app:tick time", "/b/10:30/app", "tick", " time");
	check_target("app:v2:ns::tick(a::b)", "app:v2", "ns::tick(a::b)", "");
	check_target("/b/Foo::Bar/app (old)/app:tick", "/b/Foo::Bar/app (old)/app", "tick", "");
	check_target("/b/a(/app:tick", "/b/a(/app", "tick", "");
	check_target("./a:b/app:example.com/x.(*T).f", "./a:b/app", "example.com/x.(*T).f", "");
	check_target("name[abi:cxx11]()", "", "name[abi:cxx11]()", "");
	check_target("/a:b/app:name[abi:cxx11]()", "/a:b/app", "name[abi:cxx11]()", "");
	check_target("app:f::{shim:vtable#0}", "app", "f::{shim:vtable#0}", "");
	check_target("app:type:.eq.main.T", "app", "type:.eq.main.T", "");
	check_target("/usr/bin/go:main.main", "/usr/bin/go", "main.main", "");
	check_target("[ext4]:ext4_lookup", "[ext4]", "ext4_lookup", "");
}

TEST(a_static_probe_keeps_its_colons)
{
	check_target("usdt:shop:order by=arg0:str", "", "usdt:shop:order", " by=arg0:str");
	check_target("/a:b/app:usdt:shop:order", "/a:b/app", "usdt:shop:order", "");
	check_target("usdt:usdt:shop:order", "usdt", "usdt:shop:order", "");
}

TEST(a_span_ends_at_a_point_of_any_kind)
{
	struct probe_spec spec;
	struct error error;

	assert_true(probe_spec_parse(&spec, "f until=app:ns::g(int, char) slow=100ms", &error));
	assert_string_equal(spec.until->image, "app");
	assert_string_equal(spec.until->function, "ns::g(int, char)");
	assert_true(spec.is_timed && spec.explains_slow_calls);
	assert_int_equal(spec.threshold, 100000000);
	probe_spec_free(&spec);
	assert_true(probe_spec_parse(&spec, "usdt:a:b until=usdt:a:c", &error));
	assert_true(spec.is_timed && !spec.until->image && probe_spec_is_static(spec.until));
	probe_spec_free(&spec);
}

TEST(an_expression_has_a_name_a_path_and_a_type)
{
	struct probe_spec spec;
	struct error error;

	assert_true(probe_spec_parse(
		&spec, "f sum=*r->a.b[2]:f32 by=r->name:str if r->path!='a \"b\" time'", &error));
	assert_string_equal(spec.sum.name, "r");
	assert_string_equal(spec.sum.path, "->a.b[2][0]");
	assert_true(spec.sum.suffix == SUFFIX_REAL && spec.sum.size == 4);
	assert_true(spec.by.suffix == SUFFIX_TEXT && spec.limit.kind == LIMIT_TEXT);
	assert_string_equal(spec.limit.text, "a \"b\" time");
	assert_false(spec.is_timed);
	probe_spec_free(&spec);
	assert_true(probe_spec_parse(&spec, "f if r->x>-1.5e3", &error));
	assert_true(spec.limit.kind == LIMIT_REAL && spec.limit.real == -1500);
	probe_spec_free(&spec);
}

TEST(a_bad_probe_is_refused_with_its_cause)
{
	static const char *const cases[][2] = {
		{ "f by=", "needs a parameter's name" },
		{ "f by=r->", "must go on with the name of a field" },
		{ "f by=r[x]", "must go on with a number and ]" },
		{ "f by=r:f16", "'f16' is not a type" },
		{ "f by=a by=b", "takes one 'by='" },
		{ "f sum=a:str", "write by=a:str" },
		{ "f if a == \"b", "no closing" },
		{ "f if a < \"b\"", "only with == or !=" },
		{ "f if a == b", "neither a number" },
		{ "f if a == 1e999", "neither a number" },
		{ "f until=", "needs a function" },
		{ "f until=g until=h", "takes one 'until='" },
		{ "f until=g*", "neither may be a glob" },
		{ "f slow=100", "with its unit" },
		{ "usdt:a:b time", "add until=" },
	};
	struct probe_spec spec;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_false(probe_spec_parse(&spec, cases[i][0], &error));
		if (!strstr(error.message, cases[i][1]))
			assert_string_equal(error.message, cases[i][1]);
		probe_spec_free(&spec);
	}
}

static bool is_glob(const char *function)
{
	return probe_spec_is_glob(&(struct probe_spec){ .function = (char *)function });
}

TEST(a_star_in_a_type_is_no_glob)
{
	assert_true(is_glob("dict*"));
	assert_true(is_glob("ns::*(char*)"));
	assert_false(is_glob("f(char*)"));
	assert_false(is_glob("A::operator*(int)"));
	assert_false(is_glob("main.(*T).f"));
}

TEST(only_a_compilers_suffix_is_cut_from_a_name)
{
	assert_int_equal(clone_base_length("f.constprop.0.isra.0"), 1);
	assert_int_equal(clone_base_length("f.cold"), 1);
	assert_int_equal(clone_base_length("main.partition"), strlen("main.partition"));
}

TEST(value_buckets_cover_both_ends_of_the_range)
{
	uint64_t range[2];

	value_bucket_range((uint64_t)INT64_MIN, true, 0, range);
	assert_true(range[0] == (uint64_t)INT64_MIN && range[1] == range[0]);
	value_bucket_range(UINT64_C(1) << 63, false, 0, range);
	assert_true(range[1] == UINT64_MAX);
	value_bucket_range((uint64_t)-256, true, EXACT_RESULTS_BELOW, range);
	assert_true((int64_t)range[0] == -511 && (int64_t)range[1] == -256);
	value_bucket_range(0, true, 0, range);
	assert_true(!range[0] && !range[1]);
}
