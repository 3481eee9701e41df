/* The kernel's own knowledge of who is in the scope, by which it drops outsiders' samples. */
#pragma once

#include "base/error.h"
#include "bpf/shared_scope.h"
#include "linux/record.h"

struct scope_filter {
	struct scope_bpf *object;
	struct ring_buffer *joins;
	record_vec *drain_into;
	struct scope_settings *settings; /* shared with the kernel */
	int settings_map, newcomers_map, cgroup_map, joins_map;
	int program; /* for a perf event */
	bool is_following;
};

/* Who belongs to a scope. */
struct scope_rule {
	bool is_whole_system;
	const u32_vec *pids;
	const char *comm, *cgroup; /* either may be NULL; the second is a directory */
	bool is_unborn;		   /* the first of `pids` has not run its program yet */
};

struct scope_filter *scope_filter_open(struct error *error);
void scope_filter_close(struct scope_filter *filter);
/* Hooks the births of tasks, unless that has been done. Returns whether they are hooked. */
bool scope_filter_follow(struct scope_filter *filter);
/* Goes up whenever a task may have come into the scope unnoticed. */
uint64_t scope_filter_unfollowed(const struct scope_filter *filter);
/* Whether the kernel can tell at each moment who is in this cgroup, as it can in version 2. */
bool scope_filter_knows_cgroup(const char *directory);

/* Forgets everyone else. */
void scope_filter_replace(struct scope_filter *filter, const struct scope_rule *rule);
void scope_filter_list(struct scope_filter *filter, uint32_t pid, bool is_listed);
/* The drain function of a record_feed whose source is a struct scope_filter. */
void scope_filter_drain(void *source, record_vec *records);
