/* A probe as it is written: see PROBE_GRAMMAR. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define PROBE_GRAMMAR                                                                              \
	"[IMAGE:]POINT [until=POINT] [sum=EXPR] [hist=EXPR] [by=EXPR] [time] [slow=TIME] [wide] "  \
	"[if EXPR OP VALUE]"
#define STATIC_PROBE_PREFIX "usdt:"
/* In place of a time after `slow=`. */
#define SLOW_AT_P99 "p99"

enum {
	LONGEST_EXPRESSION = 127,
	LONGEST_COMPARED_TEXT = 254,
};

/* What a suffix such as :i32 or :str says. */
enum value_suffix {
	SUFFIX_NONE,
	SUFFIX_SIGNED,
	SUFFIX_UNSIGNED,
	SUFFIX_REAL,
	SUFFIX_TEXT,
};

/* Its strings are empty if the clause is absent. */
struct expression_spec {
	char text[LONGEST_EXPRESSION + 1]; /* as typed, without the suffix */
	char name[LONGEST_EXPRESSION + 1]; /* of the argument that it starts from */
	/* From there on, as in "->header.length[2]". A star at the start is "[0]" at the end. */
	char path[LONGEST_EXPRESSION + 3];
	enum value_suffix suffix;
	uint8_t size; /* of a number with a suffix; else 0 */
};

enum comparison {
	COMPARE_LESS = 1 << 0,
	COMPARE_EQUAL = 1 << 1,
	COMPARE_GREATER = 1 << 2,
};

/* What `if` compares with. */
struct limit_spec {
	enum {
		LIMIT_WHOLE,
		LIMIT_REAL,
		LIMIT_TEXT
	} kind;
	uint64_t whole;
	bool is_negative;
	double real; /* of a whole number too */
	char text[LONGEST_COMPARED_TEXT + 1];
};

struct probe_spec {
	char *image;		  /* may be NULL */
	char *function;		  /* or STATIC_PROBE_PREFIX, a provider and a name */
	char *clauses;		  /* as typed, each after one space */
	struct probe_spec *until; /* only its point; or NULL */
	struct expression_spec sum, hist, by, tested;
	uint32_t comparisons; /* with `limit`, by which a call counts */
	struct limit_spec limit;
	uint64_t threshold; /* of slow calls; 0 if it follows the 99th percentile */
	bool is_timed, explains_slow_calls;
	bool is_wide; /* set in every process that maps the file, so that no child is missed */
};

/* The spec must be freed even if this fails. */
bool probe_spec_parse(struct probe_spec *spec, const char *text, struct error *error);
void probe_spec_free(struct probe_spec *spec);
/* Whether it asks for more than counts, so that its latest calls are worth keeping. */
bool probe_spec_keeps_calls(const struct probe_spec *spec);
/* The part of a spec after its function, with the space before it; or "". */
const char *probe_spec_clauses(const char *text);
bool probe_spec_has_slow(const char *text);
/* Whether its threshold for slow calls moves with their 99th percentile. */
bool probe_spec_follows_p99(const char *text);
/* Whether a root of the graph is written as only a user function can be. */
bool probe_spec_names_user_code(const char *text);
bool probe_image_is_kernel(const char *image);
bool probe_spec_is_glob(const struct probe_spec *spec);

static inline bool probe_spec_is_static(const struct probe_spec *spec)
{
	return text_starts_with(spec->function, STATIC_PROBE_PREFIX);
}
