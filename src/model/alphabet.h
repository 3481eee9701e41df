/* The functions in the order of their names, so that a live view need not compare them each time.
 */
#pragma once

#include "base/vec.h"
#include "model/event.h"

typedef VEC(const struct function *) function_vec;

/* A zeroed one is empty. */
struct alphabet {
	u32_vec ids;	/* in order */
	u32_vec places; /* by id, from 1; namesakes share theirs */
};

/* Takes in those of `functions`, by id from 1, that it has not seen. */
void alphabet_update(struct alphabet *alphabet, const function_vec *functions);
void alphabet_free(struct alphabet *alphabet);

/* 0 for a function that came after the last update. */
static inline uint32_t alphabet_place(const struct alphabet *alphabet, uint32_t function)
{
	return function < alphabet->places.count ? alphabet->places.items[function] : 0;
}
