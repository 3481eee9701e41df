#include "model/probe_spec.h"

#include <ctype.h>
#include <errno.h>

#define GRAMMAR "write [IMAGE:]FUNCTION [sum=ARG] [hist=ARG] [time] [if ARG OP NUMBER]"
#define BLANKS " \t"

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
		     is_word(at + 1, "sum") || is_word(at + 1, "hist") ||
		     (letters && at[1 + letters] == '=' && !text_starts_with(at + 1, "operator"))))
			return at;
	}
	return text + strlen(text);
}

static bool parse_type(struct argument_spec *argument, const char **at, struct error *error)
{
	static const char *const widths[] = { "8", "16", "32", "64" };
	const char *type = *at + 1;
	size_t length = strcspn(type, BLANKS "<>=!");

	*at = type + length;
	argument->is_signed = type[0] != 'u';
	for (size_t i = 0; length && strchr("isu", type[0]) && i < ARRAY_SIZE(widths); i++)
		if (length - 1 == strlen(widths[i]) && text_starts_with(type + 1, widths[i]))
			argument->size = (uint8_t)(1 << i);
	return argument->size ||
	       error_reject(error, "'%.*s' is not a type; use i8, i16, i32, i64, or u8 to u64",
			    (int)length, type);
}

static bool parse_argument(struct argument_spec *argument, const char *clause, const char **at,
			   struct error *error)
{
	size_t length = 0;

	while (isalnum((unsigned char)(*at)[length]) || (*at)[length] == '_')
		length++;
	if (*argument->name)
		return error_reject(error, "a probe takes one '%s'; add a second probe for another",
				    clause);
	if (!length || length >= sizeof(argument->name))
		return error_reject(error, "'%s' needs a parameter's name, or arg0, arg1...",
				    clause);
	memcpy(argument->name, *at, length);
	*at += length;
	return **at != ':' || parse_type(argument, at, error);
}

static bool parse_limit(struct probe_spec *spec, const char **at, struct error *error)
{
	const char *digits = *at + (**at == '-');
	int length = (int)strcspn(*at, BLANKS);
	char *end;

	if (**at == '"' || **at == '\'')
		return error_reject(error, "'if' compares numbers, not text");
	errno = 0;
	spec->limit = strtoull(digits, &end, text_starts_with(digits, "0x") ? 16 : 10);
	spec->limit_is_negative = **at == '-' && spec->limit;
	if (!isdigit((unsigned char)*digits) || end != *at + length || errno ||
	    (spec->limit_is_negative && spec->limit > (uint64_t)INT64_MAX + 1))
		return error_reject(error,
				    "'%.*s' is not a whole number of 64 bits, which 'if' needs",
				    length, *at);
	if (spec->limit_is_negative)
		spec->limit = -spec->limit;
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
	if (!parse_argument(&spec->tested, "if", at, error))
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
	return error_reject(error, "'if %s' needs one of == != < <= > >=, and a number",
			    spec->tested.name);
}

static bool skip(const char **at, const char *word)
{
	bool matches = text_ends_with(word, "=") ? text_starts_with(*at, word) : is_word(*at, word);

	*at += matches ? strlen(word) : 0;
	return matches;
}

static bool parse_clause(struct probe_spec *spec, const char **at, struct error *error)
{
	if (skip(at, "sum="))
		return parse_argument(&spec->sum, "sum=", at, error);
	if (skip(at, "hist="))
		return parse_argument(&spec->hist, "hist=", at, error);
	if (skip(at, "if"))
		return parse_condition(spec, at, error);
	if (skip(at, "time"))
		return spec->is_timed = true;
	if (skip(at, "wide"))
		return spec->is_wide = true;
	return error_reject(error, "'%.*s' means nothing in a probe; " GRAMMAR,
			    (int)strcspn(*at, BLANKS), *at);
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
	char *colon = end_of_image(target);

	if (colon) {
		spec->image = colon > target ? xstrndup(target, (size_t)(colon - target)) : NULL;
		target = colon + 1;
	}
	spec->function = xstrdup(text_trim(target));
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
	return is_valid &&
	       (*spec->function ||
		error_reject(error, "the probe '%s' names no function; " GRAMMAR, text));
}

void probe_spec_free(struct probe_spec *spec)
{
	free(spec->image);
	free(spec->function);
	free(spec->clauses);
	*spec = (struct probe_spec){ 0 };
}

bool probe_spec_keeps_calls(const struct probe_spec *spec)
{
	return *spec->sum.name || *spec->hist.name || *spec->tested.name || spec->is_timed;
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
