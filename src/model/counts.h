/* Everything counted so far: in total, and second by second for the sliding window. */
#pragma once

#include "base/map.h"
#include "model/explained_calls.h"
#include "model/probe_counts.h"

enum {
	WINDOW_SECONDS = 10,
	/* More than the window, since events may run ahead of the clock. */
	TALLY_SLOTS = 16,
	KEPT_CALLS_PER_ROOT = 5,
	RECENT_HIT_COUNT = 500,
};

enum counter {
	COUNTER_SAMPLE_WEIGHT,	/* by (task, stack) */
	COUNTER_SAMPLE_CALLS,	/* the same */
	COUNTER_PATH_CALLS,	/* by call path */
	COUNTER_PATH_FINISHED,	/* the same */
	COUNTER_PATH_TIME,	/* the same */
	COUNTER_FUNCTION_CALLS, /* by (function, caller) */
	COUNTER_PROBE_HITS,	/* by (probe, stack) */
	COUNTER_PROBE_SUM,	/* the same */
	COUNTER_PROBE_FINISHED, /* the same */
	COUNTER_PROBE_TIME,	/* the same */
	COUNTER_COUNT
};

struct tally {
	uint64_t second;
	struct map counters[COUNTER_COUNT];
	struct map wakings; /* struct waking, by all its ids */
	uint64_t samples, weight;
	uint64_t period; /* the weight of each sample, unless they differ */
	bool is_uneven;
	uint64_t losses[LOSS_KIND_COUNT];
	struct tick cpu;
};

struct slow_call {
	uint64_t time;
	struct kept_call call; /* owns its steps */
};

struct recent_hit {
	uint64_t serial;
	struct function_hit hit;
};

/* A zeroed one is empty. */
struct counts {
	uint64_t since, now;
	uint64_t tracing_since;
	struct tally total, seconds[TALLY_SLOTS];
	VEC(struct timing) timings; /* by call path */
	VEC(struct slow_call) slow_calls;
	VEC(struct recent_hit) recent_hits; /* oldest first */
	uint32_t function_call_flags;
	struct probe_counts probes;
	struct explained_calls explained;
	bool has_holdings; /* so the weights and calls of samples have a sign */
};

/* The seconds of the sliding window, oldest first. */
struct window {
	uint64_t start, end;
	const struct tally *seconds[WINDOW_SECONDS]; /* NULL where nothing happened */
	uint64_t durations[WINDOW_SECONDS];
};

/* Adds an event that counts something. Its ids must be valid, and its strings must last. */
void counts_add(struct counts *counts, const struct event *event);
void tally_add_waking(struct tally *tally, const struct waking *waking);
void counts_clear_samples(struct counts *counts);
void counts_clear_tracing(struct counts *counts, uint64_t time);
void counts_copy(struct counts *copy, const struct counts *counts);
void counts_free(struct counts *counts);

struct window counts_window(const struct counts *counts);
/* Per second, over the part of the window that lies after `since`. */
double window_rate(const struct window *window, enum counter counter, uint64_t key, uint64_t since);
uint64_t window_sum(const struct window *window, enum counter counter, uint64_t key);
