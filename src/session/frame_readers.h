/* Connects the runtimes with their readers in BPF, and finds their processes before any stack does.
 */
#pragma once

#include "bpf_host/python_maps.h"
#include "session/session.h"

/* Start with `session` set and the rest zero. */
struct frame_readers {
	struct session *session;
	struct python_maps python;
	bool are_needed; /* a runtime is there, or is about to be */
};

/* For the resolver's context. Zero if the user wants no runtimes. */
struct frame_reader_ops frame_readers_ops(struct frame_readers *readers);
/* Whenever there is a new scope. */
void frame_readers_look_ahead(struct frame_readers *readers);
void frame_readers_free(struct frame_readers *readers);
