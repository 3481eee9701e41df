/* Who ends the waits that are counted: the kernel sums their time by both stacks. */
#pragma once

#include "session/stack_counts.h"

/* A zeroed one is not counting. */
struct wakings {
	struct session *session;
	uint32_t serial;     /* of the wakers' stacks */
	struct map reported; /* by both keys */
	uint64_t lost;	     /* in the kernel, as last seen */
	bool has_losses;     /* the caller may clear this */
};

void wakings_start(struct wakings *wakings, struct session *session);
void wakings_end(struct wakings *wakings);
/* Emits what is new, multiplied by `factor`. */
void wakings_flush(struct wakings *wakings, uint64_t time, double factor);
