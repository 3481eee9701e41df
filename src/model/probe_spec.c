#include "model/probe_spec.h"

#include "base/clock.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#define GRAMMAR "write " PROBE_GRAMMAR
#define BLANKS " \t"
#define DIGITS "0123456789"

static bool is_word(const char *text, const char *word)
{
	return text_starts_with(text, word) && strchr(BLANKS, text[strlen(word)]);
}

/* A function's name may have spaces in it, and even = if it is an operator. */
const char *probe_spec_clauses(const char *text)
{
	int depth = 0;

	for (const char *at = text; *at; at++) {
		size_t letters = strspn(at + 1, "abcdefghijklmnopqrstuvwxyz");

		depth += (*at == '(') - (*at == ')');
		if (depth <= 0 && strchr(BLANKS, *at) &&
		    (is_word(at + 1, "time") || is_word(at + 1, "if") || is_word(at + 1, "wide") ||
		     is_word(at + 1, "sum") || is_word(at + 1, "hist") || is_word(at + 1, "slow") ||
		     is_word(at + 1, "by") || is_word(at + 1, "until") ||
		     (letters && at[1 + letters] == '=' && !text_starts_with(at + 1, "operator"))))
			return at;
	}
	return text + strlen(text);
}

static bool parse_suffix(struct expression_spec *expression, const char **at, struct error *error)
{
	static const char *const widths[] = { "8", "16", "32", "64" };
	const char *type = *at + 1;
	size_t length = strcspn(type, BLANKS "<>=!");

	*at = type + length;
	if (length == strlen("str") && text_starts_with(type, "str")) {
		expression->suffix = SUFFIX_TEXT;
		return true;
	}
	expression->suffix = type[0] == 'u'   ? SUFFIX_UNSIGNED
			     : type[0] == 'f' ? SUFFIX_REAL
					      : SUFFIX_SIGNED;
	for (size_t i = type[0] == 'f' ? 2 : 0;
	     length && strchr("isuf", type[0]) && i < ARRAY_SIZE(widths); i++)
		if (length - 1 == strlen(widths[i]) && text_starts_with(type + 1, widths[i]))
			expression->size = (uint8_t)(1 << i);
	return expression->size ||
	       error_reject(
		       error,
		       "'%.*s' is not a type; use i8, i16, i32, i64, u8 to u64, f32, f64 or str",
		       (int)length, type);
}

static size_t name_length(const char *text)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) || text[length] == '_')
		length++;
	return length;
}

/* Of "->name", ".name" or "[3]" at the start of `text`; 0 if it is not whole. */
static size_t step_length(const char *text)
{
	size_t mark = text_starts_with(text, "->") ? 2 : 1;
	size_t length = *text == '[' ? strspn(text + 1, DIGITS) : name_length(text + mark);

	if (!length || (*text == '[' && text[1 + length] != ']'))
		return 0;
	return mark + length + (*text == '[');
}

static bool parse_expression(struct expression_spec *expression, const char *clause,
			     const char **at, struct error *error)
{
	const char *start = *at, *name = start + (*start == '*'), *path = name + name_length(name);

	if (*expression->name)
		return error_reject(error, "a probe takes one '%s'; add a second probe for another",
				    clause);
	if (path == name)
		return error_reject(error, "'%s' needs a parameter's name, or arg0, arg1...",
				    clause);
	for (*at = path; text_starts_with(*at, "->") || **at == '.' || **at == '[';
	     *at += step_length(*at))
		if (!step_length(*at))
			return error_reject(error, "'%.*s' must go on with %s",
					    (int)(*at - start) + (**at == '-' ? 2 : 1), start,
					    **at == '[' ? "a number and ]" : "the name of a field");
	if (*at - start > LONGEST_EXPRESSION)
		return error_reject(error, "the expression of '%s' is longer than %d characters",
				    clause, LONGEST_EXPRESSION);
	memcpy(expression->text, start, (size_t)(*at - start));
	memcpy(expression->name, name, (size_t)(path - name));
	snprintf(expression->path, sizeof(expression->path), "%.*s%s", (int)(*at - path), path,
		 *start == '*' ? "[0]" : "");
	return **at != ':' || parse_suffix(expression, at, error);
}

static bool parse_amount(struct expression_spec *expression, const char *clause, const char **at,
			 struct error *error)
{
	return parse_expression(expression, clause, at, error) &&
	       (expression->suffix != SUFFIX_TEXT ||
		error_reject(error,
			     "'%s' takes a number; to split the calls by a string, write by=%s:str",
			     clause, expression->text));
}

static bool parse_text_limit(struct probe_spec *spec, const char **at, struct error *error)
{
	const char *text = *at + 1, *end = strchr(text, **at);

	if (!end)
		return error_reject(error, "the text after 'if' has no closing %c", **at);
	if (end - text > LONGEST_COMPARED_TEXT)
		return error_reject(error, "'if' compares text of at most %d bytes",
				    LONGEST_COMPARED_TEXT);
	if (spec->comparisons != COMPARE_EQUAL &&
	    spec->comparisons != (COMPARE_LESS | COMPARE_GREATER))
		return error_reject(error, "'if' compares text only with == or !=");
	spec->limit.kind = LIMIT_TEXT;
	memcpy(spec->limit.text, text, (size_t)(end - text));
	*at = end + 1;
	return true;
}

static bool parse_limit(struct probe_spec *spec, const char **at, struct error *error)
{
	struct limit_spec *limit = &spec->limit;
	const char *digits = *at + (**at == '-');
	bool is_hex = text_starts_with(digits, "0x");
	int length = (int)strcspn(*at, BLANKS);
	char *end;

	if (**at == '"' || **at == '\'')
		return parse_text_limit(spec, at, error);
	limit->real = strtod(*at, &end);
	limit->is_negative = limit->real < 0;
	errno = 0;
	if (!is_hex && strchr(".eE", digits[strspn(digits, DIGITS)] ?: ' '))
		limit->kind = LIMIT_REAL;
	else
		limit->whole = strtoull(digits, &end, is_hex ? 16 : 10);
	if (!isdigit((unsigned char)*digits) || end != *at + length || errno ||
	    !isfinite(limit->real) ||
	    (limit->is_negative && limit->whole > (uint64_t)INT64_MAX + 1))
		return error_reject(error,
				    "'%.*s' is neither a number of 64 bits nor text in quotes, "
				    "which 'if' needs",
				    length, *at);
	if (limit->is_negative)
		limit->whole = -limit->whole;
	*at = end;
	return true;
}

static bool parse_condition(struct probe_spec *spec, const char **at, struct error *error)
{
	static const struct {
		const char *sign;
		uint32_t comparisons;
	} operators[] = {
		{ "==", COMPARE_EQUAL },
		{ "!=", COMPARE_LESS | COMPARE_GREATER },
		{ "<=", COMPARE_LESS | COMPARE_EQUAL },
		{ ">=", COMPARE_GREATER | COMPARE_EQUAL },
		{ "=", COMPARE_EQUAL },
		{ "<", COMPARE_LESS },
		{ ">", COMPARE_GREATER },
	};

	*at += strspn(*at, BLANKS);
	if (!parse_expression(&spec->tested, "if", at, error))
		return false;
	*at += strspn(*at, BLANKS);
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		if (!text_starts_with(*at, operators[i].sign))
			continue;
		spec->comparisons = operators[i].comparisons;
		*at += strlen(operators[i].sign);
		*at += strspn(*at, BLANKS);
		return parse_limit(spec, at, error);
	}
	return error_reject(error, "'if %s' needs one of == != < <= > >=, and a value",
			    spec->tested.text);
}

static bool skip(const char **at, const char *word)
{
	bool matches = text_ends_with(word, "=") ? text_starts_with(*at, word) : is_word(*at, word);

	*at += matches ? strlen(word) : 0;
	return matches;
}

/* Go's compiler begins the names of the functions that it makes with these. */
static bool starts_generated_name(const char *text)
{
	return text_starts_with(text, "type:") || text_starts_with(text, "go:");
}

/*
 * A path may have colons anywhere, and a function has them only in `::` and in brackets, as in
 * `f[abi:cxx11]`. So the image ends at the last other one. NULL if there is none.
 */
static char *end_of_image(char *target)
{
	bool is_path = *target == '/' || *target == '.';
	char *last = NULL, *last_in_brackets = NULL;
	int depth = 0;

	for (char *at = target; *at && !(last && starts_generated_name(last + 1)); at++) {
		if (strchr("(<[{", *at))
			depth++;
		else if (strchr(")>]}", *at))
			depth = MAX(depth - 1, 0);
		else if (at[0] == ':' && at[1] == ':')
			at++;
		else if (*at == ':')
			*(depth ? &last_in_brackets : &last) = at;
	}
	/* A path need not close its brackets. */
	return last || !is_path ? last : last_in_brackets;
}

static void split_target(struct probe_spec *spec, char *target)
{
	char *colon = text_starts_with(target, STATIC_PROBE_PREFIX)
			      ? NULL
			      : strstr(target, ":" STATIC_PROBE_PREFIX) ?: end_of_image(target);

	/* A program may be called usdt too, but a static probe has two more names. */
	if (text_starts_with(target, STATIC_PROBE_PREFIX STATIC_PROBE_PREFIX) &&
	    strchr(target + strlen(STATIC_PROBE_PREFIX STATIC_PROBE_PREFIX), ':'))
		colon = strchr(target, ':');
	if (colon) {
		spec->image = colon > target ? xstrndup(target, (size_t)(colon - target)) : NULL;
		target = colon + 1;
	}
	spec->function = xstrdup(text_trim(target));
}

static bool parse_until(struct probe_spec *spec, const char **at, struct error *error)
{
	size_t length = (size_t)(probe_spec_clauses(*at) - *at);
	char *target = xstrndup(*at, length);

	if (spec->until) {
		free(target);
		return error_reject(error,
				    "a probe takes one 'until='; add a second probe for another");
	}
	spec->until = NEW(struct probe_spec);
	spec->until->clauses = xstrdup("");
	spec->is_timed = true;
	split_target(spec->until, target);
	free(target);
	*at += length;
	if (!*spec->until->function)
		return error_reject(error, "'until=' needs a function, or " STATIC_PROBE_PREFIX
					   "PROVIDER:NAME");
	return !(probe_spec_is_glob(spec) || probe_spec_is_glob(spec->until)) ||
	       error_reject(error,
			    "'until=' joins one point to one other, so neither may be a glob");
}

static bool parse_threshold(struct probe_spec *spec, const char **at, struct error *error)
{
	size_t length = strcspn(*at, BLANKS);
	char *time = xstrndup(*at, length);
	bool is_valid = !strcmp(time, SLOW_AT_P99) ||
			(length && !isdigit((unsigned char)time[length - 1]) &&
			 units_parse_duration(time, SECOND, &spec->threshold) && spec->threshold);

	if (spec->explains_slow_calls)
		is_valid = error_reject(error, "a probe takes one 'slow='");
	else if (!is_valid)
		error_format(error, true,
			     "'slow=%s' needs a time above 0 with its unit, such as slow=100ms, or "
			     "slow=" SLOW_AT_P99,
			     time);
	spec->explains_slow_calls = spec->is_timed = true;
	free(time);
	*at += length;
	return is_valid;
}

static bool parse_clause(struct probe_spec *spec, const char **at, struct error *error)
{
	if (skip(at, "sum="))
		return parse_amount(&spec->sum, "sum=", at, error);
	if (skip(at, "hist="))
		return parse_amount(&spec->hist, "hist=", at, error);
	if (skip(at, "by="))
		return parse_expression(&spec->by, "by=", at, error);
	if (skip(at, "until="))
		return parse_until(spec, at, error);
	if (skip(at, "slow="))
		return parse_threshold(spec, at, error);
	if (skip(at, "if"))
		return parse_condition(spec, at, error);
	if (skip(at, "time"))
		return spec->is_timed = true;
	if (skip(at, "wide"))
		return spec->is_wide = true;
	return error_reject(error, "'%.*s' means nothing in a probe; " GRAMMAR,
			    (int)strcspn(*at, BLANKS), *at);
}

bool probe_spec_parse(struct probe_spec *spec, const char *text, struct error *error)
{
	text += strspn(text, BLANKS);

	const char *at = probe_spec_clauses(text);
	char *target = xstrndup(text, (size_t)(at - text));
	text_buffer clauses = { 0 };
	bool is_valid = true;

	*spec = (struct probe_spec){ 0 };
	split_target(spec, target);
	free(target);
	while (is_valid && *(at += strspn(at, BLANKS))) {
		const char *start = at;

		is_valid = parse_clause(spec, &at, error);
		text_append(&clauses, " %.*s", (int)(at - start), start);
	}
	spec->clauses = text_finish(&clauses);
	if (is_valid && !*spec->function)
		return error_reject(error, "the probe '%s' names no function; " GRAMMAR, text);
	return is_valid && (!probe_spec_is_static(spec) || !spec->is_timed || spec->until ||
			    error_reject(error,
					 "%s is a point in the code and not a call, so it has no "
					 "time; add until= and "
					 "the point that ends it",
					 spec->function));
}

static void free_texts(const struct probe_spec *spec)
{
	free(spec->image);
	free(spec->function);
	free(spec->clauses);
}

void probe_spec_free(struct probe_spec *spec)
{
	if (spec->until)
		free_texts(spec->until);
	free(spec->until);
	free_texts(spec);
	*spec = (struct probe_spec){ 0 };
}

bool probe_spec_keeps_calls(const struct probe_spec *spec)
{
	return *spec->sum.name || *spec->hist.name || *spec->by.name || *spec->tested.name ||
	       spec->is_timed;
}

bool probe_spec_names_user_code(const char *text)
{
	return strpbrk(text, ":(") && !strstr(text, ":mod:");
}

/* The screen shows the kernel and its modules in brackets. */
bool probe_image_is_kernel(const char *image)
{
	return !strcmp(image, "kernel") || !strcmp(image, "vmlinux") ||
	       (image[0] == '[' && strcmp(image, "[vdso]") != 0);
}

/* In `f(char*)`, `operator*` and Go's `main.(*T).f` the star is part of the name. */
bool probe_spec_is_glob(const struct probe_spec *spec)
{
	int depth = 0;

	for (const char *at = spec->function; *at && !text_starts_with(at, "operator"); at++) {
		depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
		if (!depth && (*at == '*' || *at == '?'))
			return true;
	}
	return false;
}

bool probe_spec_has_slow(const char *text)
{
	return strstr(probe_spec_clauses(text), " slow=");
}

bool probe_spec_follows_p99(const char *text)
{
	return strstr(probe_spec_clauses(text), " slow=" SLOW_AT_P99);
}
