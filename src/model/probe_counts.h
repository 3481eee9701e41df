/* The part of the counts that belongs to probes. */
#pragma once

#include "base/map.h"
#include "model/probe_totals.h"

enum {
	LATEST_CALLS_PER_PROBE = 32
};

struct latest_call {
	uint64_t time;
	struct probed_call call;
};

/* A zeroed one is empty. */
struct probe_counts {
	struct map totals;		/* struct probe_totals by (probe, stack) */
	VEC(struct latest_call) latest; /* oldest first */
};

void probe_counts_add_hits(struct probe_counts *counts, const struct probe_hits *hits);
void probe_counts_add_call(struct probe_counts *counts, uint64_t time,
			   const struct probed_call *call);
/* Hands over all that has been counted, as events. */
void probe_counts_replay(const struct probe_counts *counts, uint64_t time, event_handler *handle,
			 void *context);
struct probe_counts probe_counts_copy(const struct probe_counts *counts);
void probe_counts_free(struct probe_counts *counts);
