/* The layout of our perf events' records, and their decoder. */
#pragma once

#include "linux/perf_sample.h"
#include "linux/record.h"
#include "linux/stack_roots.h"

/* Every event has these fields, so that every record ends in the same way. */
#define PERF_COMMON_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU)
#define PERF_KERNEL_STACK_FIELDS                                                                   \
	(PERF_COMMON_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)
#define PERF_WHOLE_STACK_FIELDS                                                                    \
	(PERF_KERNEL_STACK_FIELDS | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
/* With the ip, so that the event's id is where a sample has it. */
#define PERF_FRAMES_FIELDS (PERF_COMMON_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_RAW)

/* A runtime's frames, which a BPF program has written for the next sample in the ring. */
struct perf_frames {
	uint32_t tid;
	u64_vec words;
};

/* Returns whether the record is of the event with that id, and so has replaced `frames`. */
bool perf_frames_decode(struct perf_frames *frames, const void *bytes, size_t size, uint64_t id);
/*
 * NULL for a record that is of no interest or makes no sense. A sample uses up `frames`. That and
 * `roots` may be NULL.
 */
struct record *perf_record_decode(const void *bytes, size_t size,
				  const struct perf_event_attr *attr,
				  const struct stack_roots *roots, struct perf_frames *frames);
/* The same for any record but a sample, of any event's layout. `body` follows the header. */
struct record *perf_record_decode_side(struct perf_event_header header, struct cursor body,
				       const struct perf_event_attr *attr);
