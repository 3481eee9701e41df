/* The fields of a perf sample, whichever of them its event has asked for. */
#pragma once

#include "base/cursor.h"

#include <linux/perf_event.h>

/* What was not asked for is zero or empty. The cursors point into the record. */
struct perf_sample {
	uint64_t id, ip, time, period;
	uint32_t pid, tid, cpu;
	struct cursor counters; /* of a group: see perf_sample_next_counter() */
	struct cursor chain;	/* addresses, among marks that say whose they are */
	struct cursor branches; /* struct perf_branch_entry, the latest first */
	uint64_t abi;		/* of the user's registers */
	struct cursor registers, stack;
	bool filled_the_copy; /* the stack goes on above those bytes */
};

/* `body` follows the record's header. Returns false if it is too short. */
bool perf_sample_parse(struct cursor body, const struct perf_event_attr *attr,
		       struct perf_sample *sample);
/* Any other record ends in a few of those fields. This takes them off `body`. */
bool perf_sample_cut_trailer(struct cursor *body, const struct perf_event_attr *attr,
			     struct perf_sample *sample);
/* Which event a record is of, where all events lay that out as `attr` does; or 0. */
uint64_t perf_sample_find_id(struct cursor body, uint32_t type, const struct perf_event_attr *attr);
/* Takes the next of a sample's `counters`. */
bool perf_sample_next_counter(struct cursor *counters, const struct perf_event_attr *attr,
			      uint64_t *id, uint64_t *value);
