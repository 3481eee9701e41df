/* The model thread: applies events, ticks the clock, and serves the mailbox. */
#pragma once

#include "engine/state.h"

/* The event_handler of the engine's session. */
bool loop_handle_event(void *context, const struct event *event);
void loop_start(struct engine *engine);
/* Once in a session, if descriptors have run out and no message has said so. */
void loop_tell_of_shortage(struct engine *engine);
