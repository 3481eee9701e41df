/* Finds out, second by second, whether the conditions of --when hold. */
#pragma once

#include "engine/recorder/settings.h"
#include "session/session.h"

/* A time in which a condition was seen to hold. */
struct sighting {
	char *reason;	   /* NULL if there was none, or only calls that had been seen before */
	uint64_t from, to; /* `to` counts those too */
};

struct watched_condition {
	const struct condition *condition;
	bool is_known;		  /* the last look could tell whether it held */
	struct sighting sighting; /* of that look */
	bool has_fired;		  /* for whoever acts on it: since it last did not hold */

	const char *cgroup;	 /* whose pressure it is; NULL for the machine's */
	uint64_t total, read_at; /* of CPU time or stalls, at the last look that could tell */
	uint64_t read_at_tick;
	bool has_told_of_gap; /* in what it can see */
};

struct conditions {
	struct session *session;
	const struct recorder_settings *settings;
	VEC(struct watched_condition) watched; /* all but exit, which is no state */
	u32_vec living;			       /* the processes whose exit is awaited */
	uint64_t scope_cpu;		       /* of all ticks so far */
	struct sighting slow;		       /* since the last look */
	uint64_t longest_slow;
	struct map running_calls; /* slow ones, by explained_call_key() */
};

/* Fails if one of them cannot be measured here. They must be freed either way. */
bool conditions_start(struct conditions *conditions, struct session *session,
		      const struct recorder_settings *settings, struct error *error);
void conditions_free(struct conditions *conditions);
/* Takes each event of the session. */
void conditions_note(struct conditions *conditions, const struct event *event);
/* After a tick at `time`. A share takes a whole second, so a look that comes sooner cannot tell. */
void conditions_look(struct conditions *conditions, uint64_t time);
/* Says which processes have ended since the last call, if that is awaited; else NULL. */
char *conditions_find_exits(struct conditions *conditions);
