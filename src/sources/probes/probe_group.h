/* One probe as the user wrote it: a function or a glob's functions, counted together. */
#pragma once

#include "session/uprobes/probe_set.h"
#include "sources/probes/probe_plan.h"
#include "sources/probes/slow_calls.h"
#include "sources/probes/slow_hooks.h"

struct probed_function {
	struct probe_group *group;
	struct probe event; /* owns nothing */
	uint32_t serial;
	char *title; /* IMAGE:FUNCTION, as the screen names it */
	struct signature signature;
	text_list notes;
	double summed; /* the magnitudes that `sum=` has added up, which no stack's sum can pass */
	bool is_inlined, has_many_keys;
	enum argument_form key_form;
	struct timing timing; /* only while its threshold follows the 99th percentile */
};

/* What all groups share. */
struct probe_context {
	struct session *session;
	uint32_t last_id;
	VEC(struct probe_group *) groups;
	struct slow_hooks hooks;
	struct slow_calls slow_calls;
	/* A group could not be attached, or is attached for the first time. */
	void (*settled)(struct probe_group *group, const struct error *failure);
};

struct probe_group {
	struct probe_context *context;
	char *text;	/* its spec, with the function's whole name */
	char *replaced; /* the spec of the one that goes once this is attached, or NULL */
	struct expression_spec sum, hist, by;
	bool explains_slow_calls, wants_hooks;
	uint64_t threshold;		       /* as in its spec */
	size_t awaited_attachments;	       /* until it starts */
	VEC(struct probed_function) functions; /* never moves */
	struct probe_set set;
	bool has_counted;
	uint32_t call_ring;		       /* from 1; 0 if its latest calls are not kept */
	uint64_t seen_calls[PROBE_KEPT_CALLS]; /* the sequence of each as it was emitted */
};

/* Takes the signatures and notes from the plan, and starts attaching. */
struct probe_group *probe_group_create(struct probe_context *context, const char *text,
				       const struct probe_spec *spec, struct probe_plan *plan,
				       struct error *error);
/* Takes it off the screen too, unless the session is over. */
void probe_group_destroy(struct probe_group *group);

/* For the context's `hooks` and `slow_calls`. */
void probe_groups_hooks_changed(void *context, const struct error *failure);
bool probe_groups_find_subject(void *context, uint32_t serial, struct slow_subject *subject);

void probe_group_pause(struct probe_group *group, bool is_paused);
/* The counts have been reset. */
void probe_group_reset(struct probe_group *group);
/* Forgets its counts, which may be estimates. */
void probe_group_restart(struct probe_group *group);
