/* Turns the latest calls that BPF keeps for a probe into events. */
#pragma once

#include "session/stack_counts.h"
#include "symbols/dwarf/signature.h"

/* Start with `ring` set, from 1, and the rest zero. */
struct call_reader {
	uint32_t ring;
	uint64_t seen[PROBE_KEPT_CALLS]; /* the sequence of each call as it was emitted */
};

/* Gives the id and the signature of the function with this serial; false if there is none. */
typedef bool callee_finder(void *context, uint32_t serial, uint32_t *probe,
			   const struct signature **signature);

void call_reader_emit(struct call_reader *reader, struct session *session, callee_finder *find,
		      void *context);
