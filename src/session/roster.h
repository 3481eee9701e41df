/* The processes that are in the scope now. The kernel's filter, if there is one, is told of each.
 */
#pragma once

#include "bpf_host/scope_filter.h"
#include "linux/record_reader.h"
#include "session/scope.h"

struct roster {
	struct map members;  /* since when, by pid; empty for the whole system */
	struct map departed; /* since when, by pid: members that may still be on their way out */
	uint64_t since;	     /* when the scope was chosen */
	enum scope_kind kind;

	struct scope_filter *filter; /* or NULL, and `filter_problem` says why */
	struct error filter_problem;
	bool is_followed;    /* the kernel knows of each new process from its birth */
	bool has_missed;     /* since the last reset a process has run unknown to the kernel */
	bool has_lost_forks; /* since the scope was chosen */
	uint64_t unfollowed;
};

/* What a record says of the process that it is about. */
enum standing {
	STANDING_OUTSIDER,
	STANDING_KNOWN, /* a member, or a record that is about no process */
	STANDING_FORKED,
	STANDING_JOINED,
	STANDING_JOINED_LATE, /* it has been in the scope for a while */
};

void roster_open(struct roster *roster, struct record_reader *reader);
void roster_free(struct roster *roster);
/* Readies the filter for a scope. Returns whether it can tell that scope's tasks from others. */
bool roster_follow(struct roster *roster, const struct scope *scope, const u32_vec *pids);
void roster_replace(struct roster *roster, const struct scope *scope, const u32_vec *pids,
		    bool is_unborn);

/* `tracks_outsiders`: forks, execs and mappings are reported for the whole machine. */
enum standing roster_judge(struct roster *roster, const struct record *record,
			   bool tracks_outsiders);
void roster_add(struct roster *roster, uint32_t pid, uint64_t time, enum standing standing);
void roster_remove(struct roster *roster, uint32_t pid);
/* Now and then, with all records so far handled. */
void roster_update(struct roster *roster);
