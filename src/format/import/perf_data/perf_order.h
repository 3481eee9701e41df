/* Puts records in order of time. perf writes them in rounds, with one CPU's after another's. */
#pragma once

#include "linux/record.h"

/* Start with the first two set and the rest zero. */
struct perf_order {
	void (*take)(void *context, struct record *record); /* takes over the record */
	void *context;

	VEC(struct ordered_record) waiting;
	size_t bytes;
	uint64_t serial;
	uint64_t latest, latest_of_last_round;
	bool has_overflowed; /* so some may have been handed on too early */
};

void perf_order_add(struct perf_order *order, struct record *record);
void perf_order_end_round(struct perf_order *order);
/* Hands on all that is left, and frees the memory. */
void perf_order_finish(struct perf_order *order);
