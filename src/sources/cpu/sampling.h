/* The scope, the processes in it, and the perf events that follow and sample them. */
#pragma once

#include "linux/perf_open.h"
#include "linux/perf_set.h"
#include "linux/record_reader.h"
#include "resolve/resolver.h"
#include "session/core.h"

/* Others who follow the scope. */
struct scope_observer {
	void *context;
	void (*replaced)(void *context);
	/* `forked` is false for a process that was found by a search. */
	void (*joined)(void *context, uint32_t pid, bool forked);
};

struct sampled_event {
	struct event_spec spec;
	bool is_counted;    /* in BPF, so that these two are set */
	int program;	    /* for the perf events of a software event */
	uint32_t *live_set; /* as in struct event_settings */
};

struct sampling {
	struct core *core;
	struct resolver *resolver;
	struct record_reader *reader;
	struct scope_observer observer;

	struct scope scope;
	char *description;
	struct map members; /* pids; empty for the whole system */
	struct map search_ages;
	bool has_ended; /* all its processes have exited */

	struct perf_support support;
	bool is_supported;
	bool sees_cgroup; /* as a whole; else its processes are followed one by one */
	struct perf_set *tracker, *sampler; /* either may be NULL */
	bool cannot_grow;
	uint64_t cpu_epoch;
	bool has_new_cpus;

	struct sampled_event event;
	uint32_t generation;	     /* of the event; 0 for the first */
	uint32_t sampler_generation; /* the latest that a sampler was opened for */
	uint32_t qualities;	     /* status flags from whoever counts the event */
	bool awaits_event;	     /* the first one has yet to be chosen */
	bool has_failed;

	/* Work for WORKER_PERF, which gets one job at a time. */
	bool is_busy, is_stopping;
	struct scope *next_scope;
	u32_vec unwatched;
	uint64_t
		catch_up_until; /* children forked before this may have missed the newest sampler */
};

/* Opens the events before it returns. A failure shows in the status, or rejects the request. */
void sampling_start(struct sampling *sampling, struct core *core, struct resolver *resolver,
		    struct scope_observer observer);
/* Stops the events and posts their last records. No job of WORKER_PERF may be left. */
void sampling_stop(struct sampling *sampling);
void sampling_free(struct sampling *sampling);

/* A list of PIDs, or "all". `scope` must be empty. */
bool sampling_parse_scope(const struct sampling *sampling, const char *text, struct scope *scope,
			  struct error *error);
void sampling_change_scope(struct sampling *sampling, const char *text);
/* No sample of the old event is taken after this. */
void sampling_change_event(struct sampling *sampling, const struct sampled_event *event);
/*
 * Both once a second, with all records so far handled in between: a process that has exited must
 * stay a member until its last stacks and forks have come.
 */
void sampling_find_exits(struct sampling *sampling);
void sampling_update(struct sampling *sampling);
bool sampling_covers(const struct sampling *sampling, uint32_t pid);
u32_vec sampling_members(const struct sampling *sampling);
