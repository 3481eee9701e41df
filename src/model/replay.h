/* The way back from a model to events that add up to it. */
#pragma once

#include "model/profile.h"

/* The session, and everything that has an id. */
void replay_definitions(const struct profile *profile, event_handler *handle, void *context);
/* Sums are dated `time`, and a tick that sets the clock comes last. */
void replay_counts(const struct counts *counts, uint64_t time, event_handler *handle,
		   void *context);
