/* Follows a pipe on a thread of its own, and hands its events to the model thread. */
#pragma once

#include "format/import/import.h"
#include "session/core.h"

/* The import must be open, and outlive the stream. */
NEVER_NULL struct stream *stream_start(struct core *core, struct import *import);
bool stream_has_ended(const struct stream *stream);
/* Stops reading. Takes NULL. */
void stream_destroy(struct stream *stream);
