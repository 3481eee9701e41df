/* The event that the profile is weighted by: changes it, and runs those that BPF programs count. */
#pragma once

#include "linux/procfs.h"
#include "sources/events/allocations.h"
#include "sources/events/event_links.h"

/* Whose counts a serial stands for. */
struct counted_kind {
	struct weighing *weighing;
	uint32_t serial;
	enum wait_kind wait;
};

struct weighing {
	struct stack_counts *counts;
	/* Forgets all that has been counted, since it was in another unit. */
	void (*reset)(void *context);
	void *context;

	struct event_spec spec;
	struct event_spec *wanted; /* until its job starts; else NULL */
	text_list names;	   /* see weighing_names() */
	bool is_busy, is_stopping, must_find_waits;
	bool is_detached, was_suspended; /* by Ctrl-Z: now, and since the last reset */
	double share;

	struct event_links links; /* only WORKER_PROBES looks inside */
	struct counted_kind kinds[WAIT_KIND_COUNT];
	uint32_t wait_locations[WAIT_KIND_COUNT];
	struct weights weights;
	struct allocations *allocations;
	uint64_t charged_time, reported_losses;
	struct demanded_time demanded_before; /* when counting began */
	bool has_stolen_time;
};

/* A failure leaves the present event as it is. */
void weighing_request(struct weighing *weighing, const char *text);
/* Whether the request would be taken. */
bool weighing_check(const struct weighing *weighing, const char *text, struct event_spec *spec,
		    struct error *error);
/* What a prompt may offer. */
const text_list *weighing_names(struct weighing *weighing);
bool weighing_is_settled(const struct weighing *weighing);
/* The session's clock has started. */
void weighing_begin(struct weighing *weighing);

/* `share` is of one CPU, or 0 for no limit. Returns by when it must be called again. */
uint64_t weighing_update(struct weighing *weighing, double share, bool is_suspended);
/* After stack_counts_collect(). Returns the CPU time that counting has cost since the last call. */
uint64_t weighing_report(struct weighing *weighing, uint64_t time);
/* After stack_counts_collect(): drops what has not been reported. */
void weighing_forget(struct weighing *weighing);
void weighing_replace_scope(struct weighing *weighing);
void weighing_add_process(struct weighing *weighing, bool forked);

void weighing_stop(struct weighing *weighing);
void weighing_free(struct weighing *weighing);
