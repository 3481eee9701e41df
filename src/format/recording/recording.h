/* A recording: the event stream in compressed, checksummed blocks. See doc/recording.md. */
#pragma once

#include "base/vec.h"
#include "model/event.h"

#define RECORDING_MAGIC                                                                            \
	"\x89"                                                                                     \
	"functop"
enum {
	RECORDING_MAGIC_SIZE = sizeof(RECORDING_MAGIC) - 1,
	RECORDING_VERSION = 1,
	RECORDING_LARGEST_BLOCK = 64 << 20
};

/* The descriptor stays the caller's. Nothing is written or replaced before the first flush. */
NEVER_NULL struct recording_writer *recording_writer_create(int fd, bool replaces);
/* From now on, fatal_exit() writes the events that have not been flushed. */
void recording_keep_if_fatal(struct recording_writer *writer);
void recording_write(struct recording_writer *writer, const struct event *event);
/*
 * 0, or the errno of the first write that failed. Nothing is written after that. What a stalled
 * pipe does not take is kept for the next time.
 */
int recording_flush(struct recording_writer *writer);
/*
 * Marks the recording as complete, flushes it and frees the writer. It waits for a stalled pipe
 * until `interrupt` (a descriptor, or -1) is readable.
 */
int recording_finish(struct recording_writer *writer, int interrupt);
void recording_abandon(struct recording_writer *writer);

/* A writer that needs no descriptor, and its end, which frees it and gives the whole file. */
NEVER_NULL struct recording_writer *recording_start_in_memory(void);
byte_vec recording_finish_in_memory(struct recording_writer *writer);
/* An event_handler whose context is a writer. */
bool recording_take(void *writer, const struct event *event);
