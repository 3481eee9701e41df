/*
 * Probes that count together, on one account of the budget. The session keeps every set in line
 * with the scope, the budget, a suspension and the stop, so its owner has none of that to do.
 */
#pragma once

#include "session/stack_counts.h"
#include "session/uprobes/attachment.h"
#include "session/uprobes/moved_sites.h"

struct probe_set_ops {
	/* Emits what has been collected, multiplied by `factor`. */
	void (*flush)(void *owner, uint64_t time, double factor);
	attachment_handler *attached; /* may free the set */
	/* The rest may be NULL. */
	void (*doubts_changed)(void *owner);
	void (*reshaped)(void *owner);
	/* Keeps whatever else it needs in the kernel, or not. Returns whether that is in place. */
	bool (*accompany)(void *owner, bool is_wanted);
	/* Counting has just stopped. The calls that are open keep their epoch until it returns. */
	void (*stopped)(void *owner);
	/* After each charge. Returns whether it has cut its cost, so that it need not rest. */
	bool (*economise)(void *owner, uint64_t elapsed, uint64_t cost);
};

enum doubt {
	DOUBT_ESTIMATED = 1 << 0,    /* it has rested, to keep to the budget */
	DOUBT_LATE = 1 << 1,	     /* a process has run before it could be probed */
	DOUBT_SUSPENDED = 1 << 2,    /* functop was stopped for a while */
	DOUBT_UNLISTED = 1 << 3,     /* a process has run before the kernel knew of it */
	DOUBT_TOO_LOW = 1 << 4,	     /* the estimates are only lower bounds */
	DOUBT_SKIPPED = 1 << 5,	     /* the kernel has skipped hits */
	DOUBT_CROWDED = 1 << 6,	     /* too many calls were open at once */
	DOUBT_LOST_UPDATES = 1 << 7, /* of this set or another: the kernel keeps one count */
	DOUBT_UNBUCKETED = 1 << 8,   /* calls are missing from a histogram */
	DOUBT_UNSTORED = 1 << 9,     /* a graph's path has found no room */
	DOUBT_UNREAD = 1 << 10,	     /* a value was in a page that could not be read */
	DOUBT_MOVED = 1 << 11,	     /* a process runs a copy of probed code: see `moved` */
	DOUBT_LAPSED = 1 << 12,	     /* even the probe that outlasts rests has been off */
};

#define MOVED_NOTE                                                                                 \
	"a process has moved this code out of its file, as to huge pages, and a probe cannot "     \
	"fire there"

struct probe_set {
	struct session *session;
	const struct probe_set_ops *ops;
	struct account account;
	uint32_t first_probe, probe_count;
	VEC(struct attachment *) attachments;
	uint32_t doubts; /* enum doubt, since the last reset */
	struct moved_sites moved;

	/* These are the owner's to set. */
	bool is_paused;
	bool has_gaps;	   /* something could not be probed, so DOUBT_LATE outlasts a reset */
	bool has_started;  /* so it ends with the scope */
	bool is_reshaping; /* it does not count until all is attached; then `reshaped` is called */
	/* Its last probe, and the attachments that say so, go on through rests while that is
	 * affordable. */
	bool has_lasting_probe;

	uint64_t hooking_cost; /* of what accompanies it; the owner adds to this */

	double rest_excess; /* what those have cost beyond the share, in this rest */
	bool rests_wholly;
	bool was_off;
	uint64_t untimed_calls, unread_values, lost_updates; /* as last seen */
};

/* The set must not move. Those with the same `ops` share one source's part of the budget. */
void probe_set_init(struct probe_set *set, struct session *session, const struct probe_set_ops *ops,
		    void *owner);
/* Detaches everything, in the background. */
void probe_set_free(struct probe_set *set);
/* Once the programs are loaded. Fails if there is no room. */
bool probe_set_reserve(struct probe_set *set, uint32_t probe_count);
/* NULL if there is no room. */
struct attachment *probe_set_attach(struct probe_set *set, const struct attachment_plan *plan);
void probe_set_detach(struct probe_set *set, struct attachment *attachment);

/* Acts at once on what the owner has changed. */
void probe_set_steer(struct probe_set *set);
void probe_set_doubt(struct probe_set *set, uint32_t doubts);
/* Adds a sentence for each doubt that does not depend on what is probed. */
void probe_set_explain(const struct probe_set *set, text_list *notes);
/* The counts so far are gone, and the doubts go with them. */
void probe_set_forget(struct probe_set *set);
/* The same, but a slice that waits for its rest is flushed first. */
void probe_set_restart(struct probe_set *set);
/* There is no limit any more, and exact counts must not be added to its estimates. */
bool probe_set_must_restart(const struct probe_set *set);

static inline struct probe_state *probe_set_state(const struct probe_set *set, size_t index)
{
	return &set->session->programs->loader->probes[set->first_probe + index];
}

/* For the engine, on all of a session's sets. The first returns by when to call it again. */
uint64_t probe_sets_update(struct session *session, bool is_due);
void probe_sets_replace_scope(struct session *session);
void probe_sets_add_process(struct session *session);
void probe_sets_forget(struct session *session);
