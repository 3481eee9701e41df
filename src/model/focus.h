/* Finds the function that a name means, as NAME, NAME(PARAMETERS) or NAME:LINE. */
#pragma once

#include "model/profile.h"
#include "model/query.h"

struct focus_candidate {
	const struct function *function;
	bool is_shown; /* under the query's zoom */
	uint64_t samples;
};

typedef VEC(struct focus_candidate) focus_candidate_vec;

/* Whether the query could have it as its focus. */
bool focus_is_possible(const struct query *query, const struct function *function);
/* Those that are in any sample's stack, best first. */
focus_candidate_vec focus_candidates(const struct profile *profile, const struct query *query,
				     const char *name);
/* The id of the best one for the query's `focus_name`, or 0. */
uint32_t focus_busiest(const struct profile *profile, const struct query *query);
