/* What a stream of events adds up to. One thread owns it. */
#pragma once

#include "model/catalog.h"
#include "model/counts.h"
#include "model/wait_names.h"

struct profile_probe {
	struct probe probe;
	uint64_t since;
};

struct log_line {
	uint64_t serial, time;
	enum message_level level;
	char *text;
};

/* A stretch of the past, counted again. */
struct moment {
	struct counts counts;
	struct status statuses[SOURCE_COUNT]; /* as at its end; owns their strings */
};

typedef VEC(struct profile_probe) profile_probe_vec;

struct timed_sample {
	uint64_t time, weight;
	uint32_t task, stack;
};

struct profile {
	struct catalog catalog;
	struct wait_names *wait_names; /* a cache, which building a snapshot adds to */
	struct counts counts;
	struct counts *frozen;	 /* what snapshots show while the view is frozen */
	struct moment *moment;	 /* the same while the view is in the past */
	struct moment *compared; /* with a moment: another, of which snapshots show the change */
	/* In a diff: the old counts, statuses and probes. Their ids are those of our catalog. */
	struct profile *baseline;
	struct session_start session;
	struct trigger trigger;
	struct status statuses[SOURCE_COUNT]; /* owns their strings */
	profile_probe_vec probes;	      /* by id, from 1 */
	VEC(struct log_line) log;	      /* the latest lines */
	bool keeps_track;
	VEC(struct timed_sample) track; /* each sample, as it came; only if that is set */
};

NEVER_NULL struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
/* An event_handler whose context is the profile. */
bool profile_apply(void *context, const struct event *event);
/* Forgets all counts up to `time`. */
void profile_reset(struct profile *profile, uint64_t time);
void profile_freeze(struct profile *profile, bool frozen);
const struct counts *profile_shown_counts(const struct profile *profile);
const struct status *profile_shown_statuses(const struct profile *profile);
/* Takes over the moment. NULL goes back to the present. */
void profile_show_moment(struct profile *profile, struct moment *moment);
/* The same for the one that it is compared with. */
void profile_compare_with(struct profile *profile, struct moment *moment);

NEVER_NULL struct moment *moment_create(uint64_t since);
/* Takes an event that counts something or is a status, and that the profile has accepted before. */
void moment_apply(struct moment *moment, struct profile *profile, const struct event *event);
void moment_destroy(struct moment *moment);
