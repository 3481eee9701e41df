/* Turns the kernel's record of a call into parts that add up to its duration. */
#pragma once

#include "base/vec.h"
#include "bpf/shared_slow.h"

enum {
	/* A state, after SLOW_RUNNING. */
	SLOW_UNATTRIBUTED = SLOW_RUNNING + 1
};

typedef VEC(struct slow_part) slow_part_vec;

/* `now` counts only for a call that is still open. */
uint64_t slow_record_duration(const struct slow_record *record, uint64_t now);
/*
 * Adds the record's own parts to those that it has sent ahead, and what its thread is doing.
 * Running time is exact, and is shared out by the samples; without any it is a part with no stack.
 */
void slow_parts_complete(slow_part_vec *parts, const struct slow_record *record, uint64_t now);
