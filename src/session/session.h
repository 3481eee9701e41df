/* What all sources share. Only the model thread may touch it, unless noted. */
#pragma once

#include "model/profile.h"
#include "model/setting.h"
#include "resolve/resolver.h"
#include "session/budget.h"
#include "session/scope.h"

#define DEFAULT_RATE UINT32_MAX

struct session_config {
	struct scope scope;
	bool scope_is_default; /* so it may shrink to our own processes */
	u32_vec cpus;	       /* empty: all */
	uint32_t rate;	       /* Hz, 0 or DEFAULT_RATE */
	const char *event;     /* as SETTING_EVENT takes it; NULL for CPU time */
	struct symbol_paths paths;
	bool has_screen, skips_runtimes;
	bool keeps_only_recent;	 /* it may run for months, and any minute may be all that is read */
	bool needs_all_requests; /* it does not start without all that was asked for */
};

struct session {
	const struct session_config *config; /* any thread may read it */
	struct profile *profile;
	struct emitter emitter; /* feeds the profile, and has the clock */
	struct jobs jobs;
	bool is_starting; /* a bad request now ends the program */
	struct error rejection;
	struct refusal refusal; /* the latest, after the start */

	/* The rest is set only in a live session. */
	struct resolve_context resolving;
	struct resolver resolver;
	struct budget budget;
	struct scope_watch *watch;
	struct bpf_programs *programs;
	struct frame_readers *readers;
	struct stack_counts *counts;
	struct scope_usage *usage;
	VEC(struct probe_set *) probe_sets;
	VEC(struct source_instance) sources;
	void (*prepare_stack)(struct session *session,
			      struct record *record); /* see stack_counts.h */
	/* Each tells all sources; see struct source_ops. */
	void (*reset)(struct session *session);
	void (*scope_replaced)(struct session *session);
	void (*process_joined)(struct session *session, uint32_t pid, bool is_forked);

	bool is_suspended;   /* as by Ctrl-Z, so nothing may stay in the kernel that costs time */
	uint64_t resumed_at; /* after the last suspension; or 0 */
	bool is_stopping;
	bool pins_ids;		/* someone holds ids that cannot be renumbered */
	struct error leftovers; /* what could not be put back, or empty */
};

struct source_instance {
	const struct source_ops *ops;
	void *self;
};

void session_init(struct session *session, const struct session_config *config,
		  struct profile *profile, event_handler *handle, void *context);
void session_free(struct session *session);
/* The state of a source that comes earlier in the table. */
void *session_source(const struct session *session, const struct source_ops *ops);

/* The present, as a time in the event stream. */
uint64_t session_now(const struct session *session);
void session_status(struct session *session, struct status status);
/* Emits a function of user code, and returns its id. `file` is NULL for code that is in none. */
uint32_t session_function(struct session *session, const struct object_file *file, uint64_t address,
			  const char *name);
#define session_say(session, ...) emit_message(&(session)->emitter, __VA_ARGS__)
/* Tells the user that something that they asked for cannot be done. */
void session_refuse(struct session *session, const struct error *error);
