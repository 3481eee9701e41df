/* The processes being watched: kept up to date from records, and from /proc where those fail. */
#pragma once

#include "linux/record.h"
#include "resolve/address_space.h"
#include "resolve/runtime/runtimes.h"

struct thread {
	char comm[COMM_SIZE];
	char *full_name; /* as its runtime has it, or NULL */
	bool has_exited, was_spared;
	uint32_t task; /* its id in the event stream; 0 after a change of name */

	/* For each CPU, the perf event whose samples count, among those of one set. */
	uint32_t set_serial;
	struct map events;
};

struct process {
	uint32_t pid, parent;
	uint32_t birth;		 /* differs between processes that had the same pid */
	uint32_t leader_changes; /* by an exec in another thread, which takes the leader's place */
	uint64_t last_exec;	 /* its time, or 0 */
	char comm[COMM_SIZE];
	char *container, *command; /* NULL until they are asked for */
	struct map threads;	   /* by tid */
	struct address_space *space;
	uint64_t maps_read;		       /* when /proc was last asked */
	uint64_t made_code, sought_moved_code; /* when it last did, and when we last did */
	bool maps_are_stale;
	bool is_stuck;	     /* it holds a lock that /proc needs */
	bool is_explained;   /* the user has been told so */
	bool is_recorded;    /* it ran elsewhere, so /proc knows nothing of it */
	bool is_in_exec;     /* no sample has shown the new program running yet */
	bool awaits_program; /* an exec has mapped no file yet */
	bool leader_exited, may_have_exited, has_exited;
	struct process_runtimes *runtimes;
};

/* Start with `context` set and the rest zero. The resolver also sets `runtimes.host`. */
struct process_table {
	const struct resolve_context *context;
	struct map processes; /* by pid */
	struct map files;
	struct runtimes runtimes;
	uint32_t births;
};

void process_table_free(struct process_table *table);
/* Finds a process, or learns about it from /proc. */
NEVER_NULL struct process *process_table_get(struct process_table *table, uint32_t pid);
NEVER_NULL struct thread *process_thread(struct process *process, uint32_t tid);
bool process_table_thread_name(const struct process_table *table, uint32_t tid,
			       char comm[COMM_SIZE]);
/* The whole of a name that the kernel has cut to `comm`, if a runtime knows it; else `comm`. */
const char *process_table_full_name(const struct process_table *table, uint32_t pid, uint32_t tid,
				    const char *comm);
const char *process_table_container(const struct process_table *table, struct process *process);
/* Its command line when this was first asked after its exec; empty if that could not be read. */
const char *process_command(struct process *process);
/* To be called once its new program is known to run. */
void process_finish_exec(struct process *process);
/* Lets the runtimes look at code that the process maps or runs. */
void process_table_offer_code(struct process_table *table, struct process *process, uint32_t tid,
			      const struct code_region *region);
/* Applies a mapping, comm, exec, fork or exit. */
void process_table_apply(struct process_table *table, const struct record *record);
/* To be called when records were lost: nothing that we know may hold any more. */
void process_table_distrust(struct process_table *table);
/* Forgets every process whose pid is no key of the map, and lets go of its files. */
void process_table_keep_only(struct process_table *table, const struct map *pids);
/* Reads the mappings again, unless that was done a moment ago. */
void process_table_refresh(struct process_table *table, struct process *process);
/* No record tells of code that is moved by mremap(). Only probes need to know. */
bool process_may_have_moved_code(const struct process *process);
void process_table_find_moved_code(struct process_table *table, struct process *process);
/* Notices exits, and forgets those noticed by the call before: their last samples have come. */
void process_table_sweep(struct process_table *table);
