/* Turns what the programs of a tracepoint, a software event or of waits count into samples. */
#pragma once

#include "linux/event_spec.h"
#include "sources/events/wakings.h"

/* Whose counts a serial stands for. */
struct counted_kind {
	struct session *session;
	uint32_t serial;
	enum wait_kind wait;
};

/* Start with `session` set and the rest zero. */
struct counted_event {
	struct session *session;
	enum event_family family;
	bool has_waits;
	struct counted_kind kinds[WAIT_KIND_COUNT]; /* the first has a serial while it counts */
	struct wakings wakings;
	struct account account;
	uint64_t hooking_cost; /* to be added to */
	bool was_sliced;       /* since the last reset */
	bool awaits_start;
	const struct loaded_program *program;
	uint64_t reported_losses;
	struct cpu_times times_before; /* when counting began */
	bool has_stolen_time;
};

/* The programs must be loaded. Fails if there is no room for its counts. */
bool counted_event_start(struct counted_event *event, const struct event_spec *spec,
			 const struct loaded_program *program, struct error *error);
/* Drops what has not been flushed. */
void counted_event_end(struct counted_event *event);
void counted_event_switch_on(struct counted_event *event);
/* The waits that are open end here. Unless it is a pause, the time until it is on is made up for.
 */
void counted_event_switch_off(struct counted_event *event, bool is_pause);
/* Charges its account if that is due. Returns by when it must be called again. */
uint64_t counted_event_update(struct counted_event *event, bool is_due);
/* Emits what it has lost, and returns its status flags. Its counts are emitted by the budget. */
uint32_t counted_event_report(struct counted_event *event, uint64_t time);
void counted_event_reset(struct counted_event *event);
