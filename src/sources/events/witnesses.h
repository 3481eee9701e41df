/*
 * Where frees have been missed, tells the stacks that leak from those whose blocks have gone
 * unseen. Nobody touches a leaked block again, while a free and the block's next owner both write
 * to it.
 */
#pragma once

#include "session/session.h"

/* A zeroed one has not looked yet. */
struct witnesses {
	struct map
		blocks; /* a few of each stack's, by their keys; with the job while there is one */
	struct map untouched_stacks;
	const void *job;
	uint64_t next_look;
};

/* Looks at the blocks again, in the background, if it is time to. */
void witnesses_update(struct witnesses *witnesses, struct session *session);
void witnesses_free(struct witnesses *witnesses);

static inline bool witnesses_are_untouched(const struct witnesses *witnesses, uint64_t stack)
{
	return map_find(&witnesses->untouched_stacks, stack);
}
