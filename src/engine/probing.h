/* Probes: finds them, keeps them attached to the scope's processes, and reports their counts. */
#pragma once

#include "engine/sampling.h"

struct probing {
	struct core *core;
	struct sampling *sampling;
	struct probe_program *program; /* NULL until the first probe */
	VEC(struct active_probe *) probes;
	uint32_t last_key, last_id; /* of a probe in BPF, and in the event stream */
	struct map stacks;	    /* struct counted_stack by key */
	bool is_syncing, needs_sync, is_stopping;

	struct probe_program *worker_program; /* belongs to WORKER_PROBES */
};

void probing_init(struct probing *probing, struct core *core, struct sampling *sampling);
void probing_add(struct probing *probing, const char *spec);
void probing_remove(struct probing *probing, const char *spec);
/* The present probes, as probing_remove() takes them, one a line. */
NEVER_NULL char *probing_describe(const struct probing *probing);

/* The scope has been replaced, or has gained a process that may have run the probed code already.
 */
void probing_follow_scope(struct probing *probing, bool replaced);
/* A probe_stack_handler. */
void probing_learn_stack(void *context, const struct record *record, uint32_t stack);
/* Emits the hits since the last call, for the stacks that have arrived. */
void probing_report(struct probing *probing, uint64_t time);

/* Detaches everything, in the background. The counts stay readable until probing_free(). */
void probing_stop(struct probing *probing);
void probing_free(struct probing *probing);
