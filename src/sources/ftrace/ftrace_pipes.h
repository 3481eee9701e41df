/* A thread that only drains the trace buffers. While its pipes are open the tracer cannot change.
 */
#pragma once

#include "base/vec.h"
#include "base/worker.h"
#include "sources/ftrace/ftrace_claim.h"

struct trace_chunk {
	uint32_t cpu;
	byte_vec bytes; /* whole pages of one CPU, or the text of all */
};

/* Everything from before `horizon` is in this batch or an earlier one, or was lost. */
struct trace_batch {
	VEC(struct trace_chunk) chunks;
	uint64_t horizon;
	uint64_t cpu_time; /* that reading it took */
};

/* Runs on the thread that owns the mailbox. It may take over the bytes of a chunk. */
typedef void trace_batch_handler(void *context, struct trace_batch *batch);

struct ftrace_pipes *ftrace_pipes_open(const struct ftrace_claim *claim, size_t page_size,
				       struct mailbox *mailbox, trace_batch_handler *handle,
				       void *context, struct error *error);
/* Posts what is left, so recording should be off. Takes NULL. */
void ftrace_pipes_close(struct ftrace_pipes *pipes);
