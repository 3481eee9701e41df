/* Follows the processes of the scope, and keeps the sources' perf events on all of them. */
#pragma once

#include "linux/record_reader.h"
#include "session/perf_job.h"
#include "session/roster.h"
#include "session/session.h"

extern const struct job_queue perf_queue;

/* Start with the first group set and the rest zero. */
struct scoped_events {
	void *owner;
	/* `is_alone`: only these events are opened again, since their owner has asked for that. */
	struct perf_recipe (*plan)(void *owner, const struct perf_job *job, bool is_alone);
	/* Unless they have been changed since the plan. `failure` may be NULL, and so may this. */
	void (*opened)(void *owner, const struct error *failure);

	struct perf_set *set; /* may be NULL */
	uint32_t generation;
	bool must_reopen;
};

struct scope_watch {
	struct session *session;
	struct record_reader *reader;

	struct scope scope;
	char *description;
	struct roster roster;
	struct map search_ages;
	u32_vec found;				 /* by the last search */
	u32_vec older_children;			 /* of the members, and not members themselves */
	bool has_lost_suspended, has_lost_awake; /* samples, since the last reset */
	bool has_ended;				 /* all its processes have exited */

	struct perf_support support;
	bool is_supported;
	struct error problem; /* why the first scope could not be followed, or empty */
	enum reach reach;
	uint64_t exits, samples;      /* of its threads so far */
	uint64_t links;		      /* of frame pointers, in those samples */
	uint64_t reading_time;	      /* that BPF took over their runtimes' frames */
	struct scoped_events tracker; /* tells of forks, exits and mappings */
	VEC(struct scoped_events *) all_events;
	uint64_t cpu_epoch;

	/* Work for perf_queue, which gets one job at a time. */
	bool is_busy, has_next_scope, has_new_cpus;
	struct scope next_scope;
	u32_vec unwatched;
	uint64_t catch_up_until; /* children forked before this may have missed the newest events */
};

/* Follows the session's first scope by the time that it returns, or has a `problem`. */
void scope_watch_start(struct scope_watch *watch, struct session *session);
/* Stops all events and posts their last records. No job of perf_queue may be left. */
void scope_watch_stop(struct scope_watch *watch);
void scope_watch_free(struct scope_watch *watch);

/* While the session starts. They are opened before it returns, and must last until the stop. */
void scope_watch_add(struct scope_watch *watch, struct scoped_events *events);
/* With `ends_now` the present ones take no more samples. Else they go on until the new ones run. */
void scope_watch_reopen(struct scope_watch *watch, struct scoped_events *events, bool ends_now);
/* If the events cannot be opened on the new scope, the old one stays. */
void scope_watch_replace(struct scope_watch *watch, const struct scope *scope);
/*
 * Both once a second, with all records so far handled in between: a process that has exited must
 * stay a member until its last stacks and forks have come, and one that is found may have been
 * announced too.
 */
void scope_watch_search(struct scope_watch *watch);
void scope_watch_update(struct scope_watch *watch);

bool scope_watch_covers(const struct scope_watch *watch, uint32_t pid);
u32_vec scope_watch_members(const struct scope_watch *watch);
/* The whole system, or as much of it as this user may see. */
enum scope_kind scope_watch_widest(const struct scope_watch *watch);
