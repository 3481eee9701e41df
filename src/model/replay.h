/* The way back from a model to events that add up to it. */
#pragma once

#include "model/profile.h"

/* The session, and everything that has an id. */
void replay_definitions(const struct profile *profile, event_handler *handle, void *context);
/* What each stack holds, where that is anything. */
void replay_holdings(const struct tally *tally, uint64_t time, event_handler *handle,
		     void *context);
/* Sums are dated `time`, and a tick that sets the clock comes last. */
void replay_counts(const struct counts *counts, uint64_t time, event_handler *handle,
		   void *context);

/* Hands events on with a clock that begins at `start`, where all that is earlier is dated too. */
struct replay_shift {
	uint64_t start;
	event_handler *handle;
	void *context;
};

/* An event_handler whose context is the shift. */
bool replay_shifted(void *context, const struct event *original);
