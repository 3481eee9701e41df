/*
 * Whether samples carry the user's chain of frame pointers. The kernel takes time for each link,
 * so a scope with long chains that no stack needs goes without.
 */
#pragma once

#include "linux/perf_record.h"
#include "resolve/stack_needs.h"

enum chain_use {
	CHAIN_ON_TRIAL,
	CHAIN_OFF,
	CHAIN_FOR_GOOD,
};

/* What should hold from now on for the sampler with `attr`, whose samples `needs` describes. */
enum chain_use chain_use_review(enum chain_use use, const struct stack_needs *needs,
				const struct perf_event_attr *attr);
