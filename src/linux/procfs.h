/* What /proc and /sys say about processes and CPUs. A task may be gone at any moment. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <sys/types.h>

enum {
	COMM_SIZE = 64,
	LARGEST_PID = 1 << 22,
	LARGEST_CPU = 4095,
	PROCFS_HIDDEN_LAYOUT = 2, /* who may not trace a process reads 1 1 0 */
};

struct task_status {
	uint32_t pid, parent;
	uint32_t inner_pid, inner_tid; /* in its own PID namespace */
	uid_t uid;		       /* effective */
	uint32_t thread_count;
	bool is_zombie;
};

/* An executable mapping, unless `is_data`. */
struct code_mapping {
	uint64_t start, end, offset;
	dev_t device;
	uint64_t inode;
	const char *path;     /* may be empty, or end in " (deleted)" */
	const char *build_id; /* only a file of records has it; may be NULL */
	uint32_t generation;  /* of the inode; 0 if unknown, as in /proc */
	bool is_data;
};

/* Since boot, in nanoseconds. */
struct cpu_times {
	uint64_t all, idle;
	uint64_t stolen; /* there was work, but a hypervisor gave the CPU to others */
};

/* Of a thread, since it began. */
struct scheduling {
	uint64_t running, waiting; /* in nanoseconds; the second is for a CPU, or for its quota */
	uint64_t switches;
};

typedef void mapping_handler(void *context, const struct code_mapping *mapping);

/* Fails unless /proc numbers processes as our system calls do, and descriptors are left. */
bool procfs_check(struct error *error);
u32_vec procfs_processes(void);
u32_vec procfs_threads(uint32_t pid);
/* False too if the kernel does not tell. */
bool procfs_is_childless(uint32_t pid);
bool procfs_status(uint32_t tid, struct task_status *status);
/* Whether any thread of the process still runs. */
bool procfs_is_alive(uint32_t pid);
/* When it started, by the wall clock and to within a tick, in nanoseconds; 0 if it is gone. */
uint64_t procfs_start_time(uint32_t pid);
/*
 * The sum of the start and end of its program's code and the start of its stack, which an exec
 * chooses and a fork keeps. 0 in the middle of an exec, and if the thread has gone.
 */
uint64_t procfs_layout(uint32_t tid);
/* Whether `pid` was forked from the program that `parent` still runs, and has not left that. */
bool procfs_is_fork_of(uint32_t pid, uint32_t parent);
/* The CPU time of all its threads; and that of the children that it has waited for. */
bool procfs_cpu_time(uint32_t pid, uint64_t *time);
uint64_t procfs_children_time(uint32_t pid);
bool procfs_scheduling(uint32_t pid, uint32_t tid, struct scheduling *scheduling);
bool procfs_comm(uint32_t tid, char comm[COMM_SIZE]);
/* Its arguments with spaces between them; a long line ends in "...". Empty if there are none. */
NEVER_NULL char *procfs_command(uint32_t pid);
/* Its container, if the cgroup's name gives that away, or else its cgroup. NULL if unknown. */
char *procfs_container(uint32_t pid);
char *cgroup_describe(const char *path);
/* `*reader` is set first, to the thread that is asked: a main thread that has exited has no list.
 */
bool procfs_mappings(uint32_t pid, mapping_handler *handle, void *context, uint32_t *reader);
/* The same, and also the private mappings that can be read but not run. */
bool procfs_code_and_data(uint32_t pid, mapping_handler *handle, void *context, uint32_t *reader);
/* Its root directory if it has other mounts than ours or is in a chroot; else -1. */
int procfs_open_foreign_root(uint32_t tid);

bool procfs_in_initial_pid_namespace(void);
bool procfs_shares_pid_namespace(uint32_t pid);
/* From a file of /sys. Empty if it cannot be read. */
u32_vec procfs_cpu_list(const char *path);
u32_vec procfs_online_cpus(void);
/* Changes whenever a CPU goes offline or comes online, even if that is undone at once. */
uint64_t procfs_cpu_epoch(void);
/* Summed over `cpus`, or over all if that is NULL. */
struct cpu_times procfs_cpu_times(const u32_vec *cpus);
