/* Groups the parts of slow calls by what can be said of them. */
#pragma once

#include "model/part_rows.h"

/* Takes the builder's parts, and sets the causes of the figures, whose probe must be set. */
void slow_causes_find(struct slow_figures *figures, struct part_builder *builder);

static inline uint64_t cause_key(const struct cause_figures *cause)
{
	return hash_mix(pair_key(cause->state, cause->reason), cause->place ? cause->place->id : 0);
}
