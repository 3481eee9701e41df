/* Keeps the programs that follow slow calls on the scheduler and on a timer, while any probe wants
 * them. */
#pragma once

#include "session/stack_counts.h"

/* Only the jobs of hooking_queue look inside. A zeroed one is detached. */
struct slow_links {
	struct bpf_link *switches, *wakings;
	VEC(struct bpf_link *) timers;
};

/* Start with the first group set and the rest zero. */
struct slow_hooks {
	struct session *session;
	void *owner;
	/* They have been attached or detached; or attaching has failed, if `failure` is not NULL.
	 */
	void (*changed)(void *owner, const struct error *failure);

	uint32_t part_serial, waker_serial;
	uint64_t wanted_period, period; /* of the timer; 0 for no hooks at all */
	bool is_busy, is_retiming; /* the second: the job leaves the scheduler's hooks in place */
	struct slow_links links;
	uint64_t hooking_cost; /* the owner's to charge and clear */
};

/* On probe_queue. */
bool slow_hooks_load(struct bpf_loader *loader, struct error *error);
/* For calls of this length or more; or for none, if it is 0. Returns whether they are in place. */
bool slow_hooks_want(struct slow_hooks *hooks, uint64_t shortest_threshold);
/* After anything has happened. */
void slow_hooks_update(struct slow_hooks *hooks);
/* No job may be left. */
void slow_hooks_free(struct slow_hooks *hooks);

static inline bool slow_hooks_are_settled(const struct slow_hooks *hooks)
{
	return !hooks->is_busy && hooks->period == hooks->wanted_period;
}
