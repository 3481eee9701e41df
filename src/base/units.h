/* Numbers as people read and type them. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

/* Returned by value, so that a call can stand in a printf argument list as `format(x).text`. */
struct figure {
	char text[32];
};

struct figure units_plain(uint64_t number);		  /* 1234567 */
struct figure units_count(uint64_t count);		  /* 1,234,567 */
struct figure units_duration(uint64_t ns);		  /* 6.1 us */
struct figure units_seconds(uint64_t ns, int decimals);	  /* 23.680045 */
struct figure units_share(uint64_t part, uint64_t whole); /* 18.2% */
struct figure units_rate(double per_second);		  /* 0.3 or 3,120 */
/* From nanoseconds since 1970, in the local zone: 2031-05-17 03:12:07 CEST */
struct figure units_date(uint64_t ns);
/* With the fewest digits that tell it from its neighbours: 0.1 */
struct figure units_real(double value, bool is_float);
/* Puts `prefix` before a figure, such as the ~ of an estimate. */
struct figure units_marked(const char *prefix, struct figure figure);

/* "250us", "1.5 ms", "2s". A bare number is in `default_unit` nanoseconds. */
bool units_parse_duration(const char *text, uint64_t default_unit, uint64_t *ns);
/* "0,2-5", as the kernel writes CPU lists. */
bool units_parse_ranges(const char *text, uint32_t limit, u32_vec *numbers);

static inline const char *units_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* 0 if there is no whole. */
static inline double units_ratio(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}
