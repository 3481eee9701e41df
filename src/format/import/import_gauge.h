/* Stands between a file and the profile, and refuses the file once it holds too much. */
#pragma once

#include "base/map.h"
#include "format/input.h"
#include "model/event.h"
#include "model/limits.h"

#define SUMS_TOO_LARGE "its counts or times add up to more than 2^64, which functop cannot hold"

enum {
	MOST_SUMS = 4
};

/* Start with the first group set and the rest zero. */
struct import_gauge {
	struct input *input;
	struct limits limits;
	event_handler *handle;
	void *context;

	uint64_t events[EVENT_KIND_LIMIT];
	uint64_t name_bytes;
	uint64_t sums[EVENT_KIND_LIMIT][MOST_SUMS]; /* of the amounts in each kind of event */
	struct map pairs;
};

/* An event_handler whose context is the gauge. */
bool import_gauge_pass(void *context, const struct event *event);
void import_gauge_free(struct import_gauge *gauge);
