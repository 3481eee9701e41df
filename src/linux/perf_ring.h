/* One CPU's ring buffer, which any number of events write to. */
#pragma once

#include "linux/perf_record.h"

struct perf_ring {
	int fd;
	uint32_t cpu;
	struct perf_event_mmap_page *control;
	size_t size; /* of the data, a power of two */
};

/* The descriptor polls as readable each time `wake_bytes` more have been written. Sets errno. */
bool perf_ring_open(struct perf_ring *ring, uint32_t cpu, size_t size, size_t wake_bytes);
void perf_ring_close(struct perf_ring *ring);
/*
 * Moves all waiting records to `records`. `fields` is the events' sample_type. Returns whether the
 * ring was so full that a record may not have fitted.
 */
bool perf_ring_drain(struct perf_ring *ring, uint64_t fields, const struct stack_roots *roots,
		     record_vec *records);
