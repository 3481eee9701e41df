/* What a stream of events adds up to. One thread owns it. */
#pragma once

#include "model/catalog.h"
#include "model/counts.h"

struct profile_probe {
	struct probe probe;
	uint64_t since;
};

struct log_line {
	uint64_t serial, time;
	enum message_level level;
	char *text;
};

struct profile {
	struct catalog catalog;
	struct counts counts;
	struct counts *frozen; /* what snapshots show while the view is frozen */
	struct session session;
	struct status statuses[SOURCE_COUNT]; /* owns their strings */
	VEC(struct profile_probe) probes;     /* by id, from 1 */
	VEC(struct log_line) log;	      /* the latest lines */
};

NEVER_NULL struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
/* An event_handler whose context is the profile. */
bool profile_apply(void *context, const struct event *event);
/* Forgets all counts up to `time`. */
void profile_reset(struct profile *profile, uint64_t time);
void profile_freeze(struct profile *profile, bool frozen);
const struct counts *profile_shown_counts(const struct profile *profile);
