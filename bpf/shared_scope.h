/* What the programs that follow the scope agree on with their loader. */
#pragma once

#include <linux/types.h>

enum {
	SCOPE_PID_LIMIT = 1 << 22,
	SCOPE_MAX_NEWCOMERS = 1 << 14,
	SCOPE_NAME_WORDS = 2,
};

struct scope_settings {
	__u64 namespace_device, namespace_inode; /* of our PID namespace; 0 for the initial one */
	__u64 cgroup_id;			 /* with `has_cgroup` */
	__u32 generation;			 /* newcomers of another belong to an old scope */
	__u32 own_pid, is_whole_system, has_cgroup;
	__u32 unborn_pid;		    /* a command, which is not sampled until its exec */
	__u64 name[SCOPE_NAME_WORDS];	    /* whoever takes it joins; or zeros */
	__u64 most_newcomers;		    /* there are no more marks than this */
	__u64 unfollowed;		    /* newcomers for which there was no room */
	__u64 listed[SCOPE_PID_LIMIT / 64]; /* a bit for each process that user space knows of */
};

/* A process has come into the scope, and not by being forked in it. */
struct join_record {
	__u64 time;
	__u32 pid, is_at_exec;
};
