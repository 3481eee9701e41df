/* The thread that only drains kernel buffers, and passes their records on in time order. */
#pragma once

#include "base/worker.h"
#include "linux/record.h"

/* A group of buffers. `drain` is never called twice at once. */
struct record_feed {
	void (*drain)(void *source, record_vec *records);
	void *source;
};

/* Runs on the thread that owns the mailbox, and takes over the record. */
typedef void record_handler(void *context, struct record *record);

struct record_reader *record_reader_create(struct mailbox *mailbox, record_handler *handle,
					   void *context);
/* Stops the thread and posts what is left. The mailbox must be emptied before the reader is
 * destroyed. */
void record_reader_stop(struct record_reader *reader);
void record_reader_destroy(struct record_reader *reader);

void record_reader_add(struct record_reader *reader, struct record_feed feed);
/* Drains all feeds whenever `fd` is readable, until it is closed. */
void record_reader_wake_on(struct record_reader *reader, int fd);
/* Drains the feed of `feed.source` a last time, with `feed.drain`. */
void record_reader_remove(struct record_reader *reader, struct record_feed feed);
/* Posts everything that has happened so far, from the calling thread. */
void record_reader_drain(struct record_reader *reader);
/*
 * From now on, a few samples that are younger than this are no reason to wake the mailbox's thread.
 * It must come for the last of them itself.
 */
void record_reader_gather_for(struct record_reader *reader, uint64_t patience);
/* From any thread: records that have not been handled yet, and all later ones, count as lost. */
void record_reader_hurry(struct record_reader *reader);
