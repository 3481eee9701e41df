/* Makes a stretch of a session's history into a recording that stands alone. */
#pragma once

#include "engine/history.h"

/* So many slow calls of a probe have found no room. Its own events have only the total. */
struct unexplained_calls {
	uint64_t time, count;
	uint32_t probe;
};

typedef VEC(struct unexplained_calls) unexplained_vec;

struct excerpt {
	const struct profile *profile; /* of its counts, only what is held is needed */
	struct history *history;
	const unexplained_vec *unexplained;
	uint64_t from, to; /* edges of slices, or else times of ticks */
	struct trigger trigger;
	const char *remark; /* a problem for the file's log, or NULL */
	uint64_t started;   /* when the session began, by the wall clock as it is set now */

	uint64_t lost; /* is filled in: the records that it lacks */
};

byte_vec excerpt_encode(struct excerpt *excerpt);
