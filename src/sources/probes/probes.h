/* The user's probes: finds their functions, and adds, edits, pauses and removes them. */
#pragma once

#include "sources/probes/probe_group.h"

struct probing {
	struct probe_context context; /* first, so that a group leads back here */
	VEC(struct probe_group *) groups;
	struct map
		replaced; /* by group: the spec of the one that it replaces once it is attached */
	struct choices choices;
	double budget;
	bool is_stopping;
};

void probing_init(struct probing *probing, struct stack_counts *counts);
void probing_free(struct probing *probing);

/* Takes any setting of probes. */
void probing_request(struct probing *probing, enum setting setting, const char *text);
/* The probed functions as IMAGE:FUNCTION, or with `specs` the probe of each; one a line. */
NEVER_NULL char *probing_describe(const struct probing *probing, bool specs);

void probing_replace_scope(struct probing *probing);
void probing_add_process(struct probing *probing);
/* `budget` is a share of one CPU for all probes, or 0. Returns by when to call it again. */
uint64_t probing_update(struct probing *probing, double budget, bool is_suspended);
/* After stack_counts_collect(): emits what is new, and returns the CPU time that it has cost. */
uint64_t probing_report(struct probing *probing, uint64_t time);
/* What made the counts inexact is forgotten with them. */
void probing_forget_counts(struct probing *probing);
/* Detaches everything, in the background. The last counts can still be reported. */
void probing_stop(struct probing *probing);
