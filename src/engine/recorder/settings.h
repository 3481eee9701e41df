/* What `record --keep` has been asked to do. */
#pragma once

#include "base/clock.h"
#include "base/vec.h"
#include "linux/pressure.h"

/* Of --keep, and of --after. Both together have fewer seconds than the history has slices. */
#define LONGEST_KEEP (3600 * SECOND)
#define DEFAULT_AFTER (5 * SECOND)
enum {
	DEFAULT_MOST_FILES = 10
};

enum condition_kind {
	CONDITION_CPU,
	CONDITION_PRESSURE,
	CONDITION_SLOW,
	CONDITION_EXIT,
};

struct condition {
	enum condition_kind kind;
	const char *text;
	double limit; /* a share of one CPU, or of the time */
	enum pressure_resource resource;
};

struct recorder_settings {
	uint64_t keep; /* 0 if there is no recorder */
	uint64_t after, most_files;
	const char *path;
	VEC(struct condition) conditions;
	uint64_t graph_threshold; /* from which a root's call is slow; 0 if none is */
};

/* `text` must outlive the condition. */
bool condition_parse(struct condition *condition, const char *text, struct error *error);
