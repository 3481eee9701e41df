/* Turns what the programs of a tracepoint, a software event or of waits count into samples. */
#pragma once

#include "linux/event_spec.h"
#include "session/stack_counts.h"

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
	uint64_t charged_time, reported_losses;
	struct cpu_times times_before; /* when counting began */
	bool has_stolen_time;
};

/* The programs must be loaded. */
void counted_event_start(struct counted_event *event, const struct event_spec *spec);
/* Drops what has not been flushed. */
void counted_event_end(struct counted_event *event);
void counted_event_switch_on(const struct counted_event *event);
/* The waits that are open end here. */
void counted_event_switch_off(const struct counted_event *event);
void counted_event_flush(struct counted_event *event, uint64_t time);
void counted_event_reset(struct counted_event *event);
