/* Runs a resolver on the records of a file, which must come in order. */
#pragma once

#include "format/import/import.h"
#include "resolve/resolver.h"

struct perf_replay {
	struct import *import;
	struct emitter output; /* where the import's events went before we came between */
	struct jobs jobs;
	struct resolve_context context;
	struct resolver resolver;
	struct error refusal; /* of a file that the user has named */
	uint64_t next_sweep;
};

/* The machine must outlive the replay. */
NEVER_NULL struct perf_replay *perf_replay_start(struct import *import,
						 const struct recorded_machine *machine);
/* Takes over the record. */
void perf_replay_add(struct perf_replay *replay, struct record *record);
/* Waits for all names, and frees the replay. */
bool perf_replay_finish(struct perf_replay *replay, struct error *error);
