/* [IMAGE:]FUNCTION [sum=ARG] [hist=ARG] [time] [wide] [if ARG OP NUMBER] */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* `name` is empty if the clause is absent. */
struct argument_spec {
	char name[64];
	uint8_t size; /* from a suffix such as :i32; else 0 */
	bool is_signed;
};

enum comparison {
	COMPARE_LESS = 1 << 0,
	COMPARE_EQUAL = 1 << 1,
	COMPARE_GREATER = 1 << 2,
};

struct probe_spec {
	char *image; /* may be NULL */
	char *function;
	char *clauses; /* as typed, each after one space */
	struct argument_spec sum, hist, tested;
	uint32_t comparisons; /* with `limit`, by which a call counts */
	uint64_t limit;
	bool limit_is_negative;
	bool is_timed;
	bool is_wide; /* set in every process that maps the file, so that no child is missed */
};

/* The spec must be freed even if this fails. */
bool probe_spec_parse(struct probe_spec *spec, const char *text, struct error *error);
void probe_spec_free(struct probe_spec *spec);
/* Whether it asks for more than counts, so that its latest calls are worth keeping. */
bool probe_spec_keeps_calls(const struct probe_spec *spec);
/* The part of a spec after its function, with the space before it; or "". */
const char *probe_spec_clauses(const char *text);
/* Whether a root of the graph is written as only a user function can be. */
bool probe_spec_names_user_code(const char *text);
bool probe_image_is_kernel(const char *image);
bool probe_spec_is_glob(const struct probe_spec *spec);
