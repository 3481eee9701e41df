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
	char *name; /* the comm, the cgroup's directory, or the command */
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
NEVER_NULL char *scope_describe(const struct scope *scope);
