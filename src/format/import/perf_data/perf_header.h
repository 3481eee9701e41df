/* What a perf.data file says besides its records: its events, and the machine. */
#pragma once

#include "linux/perf_record.h"
#include "resolve/context.h"

/* Those that functop reads. */
enum perf_feature {
	FEATURE_BUILD_IDS = 2,
	FEATURE_HOST,
	FEATURE_RELEASE,
	FEATURE_ARCHITECTURE = 6,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_FOLDER = 24,
};

struct perf_event {
	struct perf_event_attr attr;
	char *name;    /* NULL until the file has said */
	size_t number; /* among the file's events; see file_events_add() */
};

/* A zeroed one is empty. */
struct perf_header {
	VEC(struct perf_event) events;
	struct map indexes; /* into those, from 1, by the ids that the kernel gave them */
	char *host, *architecture;
	struct recorded_machine machine;
	bool is_in_folder; /* with its samples in other files */
};

/* `ids` are 64 bits each. Returns false if there are too many events. */
bool perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids);
/* One of the sections that a file has at its end, and a pipe among its records. */
void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor bytes);
bool perf_header_uses_feature(uint64_t feature);
/* `body` follows the header of such a record. */
void perf_header_add_build_id(struct perf_header *header, uint16_t misc, struct cursor body);
void perf_header_add_update(struct perf_header *header, struct cursor body);
void perf_header_add_kernel_mapping(struct perf_header *header, const struct code_mapping *mapping);
/* The event with that id, or else the first; NULL if there is none. */
struct perf_event *perf_header_event(const struct perf_header *header, uint64_t id);
/* The caller frees it. */
NEVER_NULL char *perf_event_name(const struct perf_event *event);
void perf_header_free(struct perf_header *header);
