/* Decides which of a live session's stacks and tasks have gone cold, and when to merge them. */
#pragma once

#include "model/renumbering.h"

/* Start with `limits` set and the rest zero. */
struct pruner {
	struct limits limits;
	u32_vec stack_seconds, task_seconds; /* by id: when it was last sampled, from 1 */
	size_t stacks_left, tasks_left;	     /* by the last pruning */
	uint64_t not_before;
};

/* Takes each sample that the profile has accepted. */
void pruner_note(struct pruner *pruner, const struct event *event);
/* `is_patient`: totals are being looked at, so nothing is merged short of a limit. */
bool pruner_is_due(const struct pruner *pruner, const struct profile *profile, bool is_patient);
/* The same for a profile that keeps no totals, so that all that is old is of no more use. */
bool pruner_is_due_to_forget(const struct pruner *pruner, const struct profile *profile);
/* These wrap renumbering_start() and renumbering_end(). */
void pruner_start(struct pruner *pruner, struct renumbering *renumbering, struct profile *profile,
		  struct emitter *emitter);
/* Merges nothing. What has had no sample after `time` stays only if someone holds its id. */
void pruner_start_to_forget(struct pruner *pruner, struct renumbering *renumbering,
			    struct profile *profile, struct emitter *emitter, uint64_t time);
void pruner_end(struct pruner *pruner, struct renumbering *renumbering);
void pruner_free(struct pruner *pruner);
