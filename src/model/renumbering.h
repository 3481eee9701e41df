/*
 * Defines a profile's stacks and tasks afresh, as they are asked for, so that the rest can be
 * freed. Between its start and its end, whoever holds such an id must exchange it here.
 */
#pragma once

#include "model/emitter.h"
#include "model/profile.h"

/* What becomes of the samples of a stack or a task. */
enum fate {
	FATE_MERGED,
	FATE_UNNEEDED, /* kept only if it is asked for */
	FATE_KEPT,
	FATE_TRUNK, /* kept, and so hot that merged stacks keep it as their callers */
};

struct renumbering {
	struct emitter *emitter;
	struct catalog *catalog;
	struct generation old;
	byte_vec stack_fates, task_fates; /* enum fate, by old id */
	u32_vec stacks, tasks;		  /* new ids by old; 0 until they are asked for */
	u32_vec path;
	u64_vec parts; /* of the last slow call */
};

/*
 * Takes over the fates, in which no stack ranks above its parent, and renumbers the profile's own
 * counts. The emitter must have limits and feed the profile, which is neither frozen nor in the
 * past.
 */
void renumbering_start(struct renumbering *renumbering, struct profile *profile,
		       struct emitter *emitter, byte_vec stack_fates, byte_vec task_fates);
void renumbering_end(struct renumbering *renumbering);

/* These two merge nothing, and turn 0 into 0. */
uint32_t renumber_stack(struct renumbering *renumbering, uint32_t stack);
uint32_t renumber_task(struct renumbering *renumbering, uint32_t task);
/* Merges a sample as the profile's were. */
void renumber_event(struct renumbering *renumbering, struct event *event);
