/* Whose work every source watches. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/text.h"

enum scope_kind {
	SCOPE_SYSTEM,
	SCOPE_PIDS,
	SCOPE_COMMAND, /* one pid, which has not run its program yet */
	SCOPE_COMM,
	SCOPE_CGROUP,
	SCOPE_USER, /* our own user's processes */
};

/* A zeroed scope is the whole system. */
struct scope {
	enum scope_kind kind;
	u32_vec pids;
	char *name;	   /* the comm, the cgroup's directory, or the command */
	bool has_children; /* also those that were there before it was chosen */
};

/* Each checks that what is named exists. The scope must be empty. */
bool scope_from_pids(struct scope *scope, const char *list, struct error *error);
bool scope_from_comm(struct scope *scope, const char *comm, struct error *error);
bool scope_from_cgroup(struct scope *scope, const char *path, struct error *error);
struct scope scope_copy(const struct scope *scope);
void scope_free(struct scope *scope);

/* Whether processes can join the scope other than by being forked in it. */
bool scope_is_open(const struct scope *scope);
/*
 * The processes that the scope names now, without their children and without us. `ages` remembers
 * across calls which processes have been turned down often enough; it may be NULL.
 */
u32_vec scope_members(const struct scope *scope, struct map *ages);
/* Whether the processes that it names can have children that it does not name. */
bool scope_can_lack_children(const struct scope *scope);
/* Their children, grandchildren and so on, but for us and ours. It reads all of /proc. */
u32_vec scope_descendants(const u32_vec *pids);
/* What a new scope starts with: its members, and their descendants if it has those. */
u32_vec scope_first_members(const struct scope *scope);
NEVER_NULL char *scope_describe(const struct scope *scope);
