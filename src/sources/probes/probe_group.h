/* One probe as the user wrote it: a function or a glob's functions, attached and counted together.
 */
#pragma once

#include "model/probe_counts.h"
#include "session/uprobes/attachment.h"
#include "session/uprobes/slicer.h"
#include "sources/probes/probe_calls.h"
#include "sources/probes/probe_plan.h"

struct probed_function {
	struct probe_group *group;
	struct probe event; /* owns nothing */
	uint32_t serial;
	char *title; /* IMAGE:FUNCTION, as the screen names it */
	struct signature signature;
	text_list notes;
	bool is_inlined;
	struct probe_counts unreported;
};

/* What all groups share. */
struct probe_context {
	struct stack_counts *counts;
	uint32_t last_id;
	bool is_suspended;
	double share; /* of the budget, for each group */
	/* A group could not be attached, or is attached for the first time. */
	void (*settled)(struct probe_group *group, const struct error *failure);
};

struct probe_group {
	struct probe_context *context;
	char *text; /* its spec, with the function's whole name */
	char *sum_name, *hist_name;
	VEC(struct probed_function) functions; /* never moves */
	struct hooks *hooks;
	struct slicer slicer;
	struct call_reader calls;
	bool is_paused, is_stopped, has_started, has_missed_calls, was_suspended;
};

/* Takes the signatures and notes from the plan, and starts attaching. */
struct probe_group *probe_group_create(struct probe_context *context, const char *text,
				       const struct probe_spec *spec, struct probe_plan *plan,
				       struct error *error);
/* Takes it off the screen too, unless it has been stopped. */
void probe_group_destroy(struct probe_group *group);

/* Brings it in line with its budget, and with `is_paused` and `is_stopped`. */
void probe_group_steer(struct probe_group *group);
/* Tells of its state and notes. */
void probe_group_publish(struct probe_group *group);
/* Forgets its counts, which may be estimates. */
void probe_group_restart(struct probe_group *group);
/* Says that calls may be missing, or no longer. */
void probe_group_mark_missed(struct probe_group *group, bool has_missed_calls);
