/* Follows a pipe on a thread of its own, and hands its events to the model thread. */
#pragma once

#include "base/worker.h"
#include "format/import/import.h"

/* The import must be open, and outlive the stream. */
NEVER_NULL struct stream *stream_start(struct mailbox *mailbox, const struct emitter *model,
				       struct import *import);
bool stream_has_ended(const struct stream *stream);
/* Stops reading. Takes NULL. */
void stream_destroy(struct stream *stream);
