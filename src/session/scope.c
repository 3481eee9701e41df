#include "session/scope.h"

#include "base/file.h"
#include "base/suggest.h"
#include "linux/procfs.h"

#include <errno.h>
#include <fts.h>
#include <unistd.h>

#define WITH_CHILDREN " and children"

enum {
	/* The kernel cuts a name to this length. */
	LONGEST_COMM = 15,
	/* A new process may not have run exec yet, so it gets a few looks. */
	LOOKS_AT_A_PROCESS = 3,
};

static bool add_pid(struct scope *scope, const char *word, struct error *error)
{
	struct task_status status;
	uint64_t pid;

	if (!text_to_number(word, UINT32_MAX, &pid) || !pid)
		return error_reject(error, "'%s' is not a PID", word);
	if (!procfs_status((uint32_t)pid, &status) || !procfs_is_alive(status.pid))
		return error_reject(error, "no process has PID %s", word);
	/* A thread's id stands for its process. */
	if (!u32_vec_has(&scope->pids, status.pid))
		vec_push(&scope->pids, status.pid);
	return true;
}

bool scope_from_pids(struct scope *scope, const char *list, struct error *error)
{
	text_list words = { 0 };

	scope->kind = SCOPE_PIDS;
	text_list_split(&words, list, ", \n");

	bool valid = procfs_check(error) &&
		     (words.count || error_reject(error, "the list of PIDs is empty"));
	vec_foreach(word, &words)
		valid = valid && add_pid(scope, *word, error);
	text_list_free(&words);
	return valid;
}

bool scope_from_comm(struct scope *scope, const char *comm, struct error *error)
{
	struct suggestions near = { .wanted = comm };
	char other[COMM_SIZE];

	scope->kind = SCOPE_COMM;
	scope->name = xstrdup(comm);

	u32_vec pids = scope_members(scope, NULL);
	bool found = pids.count;
	vec_free(&pids);
	if (found)
		return true;
	pids = procfs_processes();
	vec_foreach(pid, &pids)
		if (*pid != (uint32_t)getpid() && procfs_comm(*pid, other))
			suggest_consider(&near, other);
	vec_free(&pids);
	return error_reject(error, "no process is named '%s'%s", comm, suggest_phrase(&near));
}

bool scope_from_cgroup(struct scope *scope, const char *path, struct error *error)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/", "" };
	bool is_forbidden = false;

	scope->kind = SCOPE_CGROUP;
	for (size_t i = 0; i < ARRAY_SIZE(mounts) && !scope->name; i++) {
		char *members = xasprintf("%s%s/cgroup.procs", mounts[i],
					  path + (*mounts[i] ? strspn(path, "/") : 0));

		if (!access(members, R_OK))
			scope->name = xstrndup(members, strlen(members) - strlen("/cgroup.procs"));
		else
			is_forbidden |= errno == EACCES;
		free(members);
	}
	if (!scope->name && is_forbidden)
		return error_reject(error, "you may not read the cgroup '%s'; run as root", path);
	return scope->name ||
	       error_reject(error, "no cgroup '%s'; give its path below /sys/fs/cgroup", path);
}

struct scope scope_copy(const struct scope *scope)
{
	struct scope copy = { .kind = scope->kind, .has_children = scope->has_children };

	vec_append(&copy.pids, scope->pids.items, scope->pids.count);
	text_replace(&copy.name, scope->name);
	return copy;
}

void scope_free(struct scope *scope)
{
	vec_free(&scope->pids);
	free(scope->name);
	*scope = (struct scope){ 0 };
}

bool scope_is_open(const struct scope *scope)
{
	return scope->kind == SCOPE_COMM || scope->kind == SCOPE_CGROUP ||
	       scope->kind == SCOPE_USER;
}

static void add_cgroup_members(char *directory, u32_vec *pids)
{
	FTS *walk = fts_open((char *[]){ directory, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT,
			     NULL);
	uint64_t pid;

	if (!walk)
		return;
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		char *text = entry->fts_info == FTS_D
				     ? file_read(AT_FDCWD, "%s/cgroup.procs", entry->fts_path)
				     : NULL;

		for (char *rest = text, *line; (line = text_next_line(&rest));)
			if (text_to_number(line, LARGEST_PID, &pid) && pid &&
			    pid != (uint64_t)getpid())
				vec_push(pids, (uint32_t)pid);
		free(text);
	}
	fts_close(walk);
}

static bool matches(const struct scope *scope, uint32_t pid)
{
	struct task_status status;
	char comm[COMM_SIZE];

	if (pid == (uint32_t)getpid())
		return false;
	if (scope->kind == SCOPE_USER)
		return procfs_status(pid, &status) && status.uid == geteuid();
	return procfs_comm(pid, comm) &&
	       !strncmp(comm, scope->name, strlen(comm) == LONGEST_COMM ? LONGEST_COMM : COMM_SIZE);
}

static void add_matches(const struct scope *scope, struct map *ages, u32_vec *pids)
{
	u32_vec all = procfs_processes();
	struct map turned_down = { 0 };

	vec_foreach(pid, &all) {
		uint64_t looks = map_value(ages, *pid);

		if (looks < LOOKS_AT_A_PROCESS && matches(scope, *pid))
			vec_push(pids, *pid);
		else
			map_insert(&turned_down, *pid)->value = looks + 1;
	}
	map_free(ages);
	*ages = turned_down;
	vec_free(&all);
}

u32_vec scope_members(const struct scope *scope, struct map *ages)
{
	struct map no_ages = { 0 };
	u32_vec pids = { 0 };

	if (scope->kind == SCOPE_CGROUP)
		add_cgroup_members(scope->name, &pids);
	else if (scope_is_open(scope))
		add_matches(scope, ages ?: &no_ages, &pids);
	else
		vec_append(&pids, scope->pids.items, scope->pids.count);
	map_free(&no_ages);
	return pids;
}

bool scope_can_lack_children(const struct scope *scope)
{
	return scope->kind == SCOPE_PIDS || scope->kind == SCOPE_COMM;
}

static bool descends_from(const struct map *parents, uint32_t pid, const struct map *ancestors)
{
	/* /proc is not read at one moment, so reused pids could make a circle. */
	for (size_t steps = 0; pid && steps < parents->count; steps++) {
		pid = (uint32_t)map_value(parents, pid);
		if (map_find(ancestors, pid))
			return true;
	}
	return false;
}

/* To find who they are takes a look at every process of the machine. */
static bool may_have_children(const u32_vec *pids)
{
	vec_foreach(pid, pids)
		if (!procfs_is_childless(*pid))
			return true;
	return false;
}

u32_vec scope_descendants(const u32_vec *pids)
{
	u32_vec all = may_have_children(pids) ? procfs_processes() : (u32_vec){ 0 };
	u32_vec descendants = { 0 };
	struct map parents = { 0 }, ancestors = { 0 };
	struct task_status status;

	vec_foreach(pid, pids)
		map_insert(&ancestors, *pid);
	vec_foreach(pid, &all)
		if (*pid != (uint32_t)getpid() && procfs_status(*pid, &status) &&
		    (!status.is_zombie || status.thread_count > 1))
			map_insert(&parents, *pid)->value = status.parent;
	vec_foreach(pid, &all)
		if (!map_find(&ancestors, *pid) && descends_from(&parents, *pid, &ancestors))
			vec_push(&descendants, *pid);
	map_free(&parents);
	map_free(&ancestors);
	vec_free(&all);
	return descendants;
}

u32_vec scope_first_members(const struct scope *scope)
{
	u32_vec pids = scope_members(scope, NULL);
	u32_vec descendants = scope->has_children ? scope_descendants(&pids) : (u32_vec){ 0 };

	vec_append(&pids, descendants.items, descendants.count);
	vec_free(&descendants);
	return pids;
}

static char *describe_pids(const u32_vec *pids, bool has_children)
{
	enum {
		LISTED = 4
	};
	text_buffer text = { 0 };
	char comm[COMM_SIZE];

	text_append(&text, pids->count == 1 ? "pid " : "pids ");
	for (size_t i = 0; i < MIN(pids->count, LISTED); i++)
		text_append(&text, "%s%u", i ? "," : "", pids->items[i]);
	if (pids->count > LISTED)
		text_append(&text, " and %zu more", pids->count - LISTED);
	if (pids->count == 1 && procfs_comm(pids->items[0], comm))
		text_append(&text, " %s", comm);
	text_append(&text, "%s", has_children ? WITH_CHILDREN : "");
	return text_finish(&text);
}

char *scope_describe(const struct scope *scope)
{
	switch (scope->kind) {
	case SCOPE_PIDS:
		return describe_pids(&scope->pids, scope->has_children);
	case SCOPE_COMMAND:
		return xasprintf("pid %u %s", scope->pids.items[0], text_basename(scope->name));
	case SCOPE_COMM:
		return xasprintf("processes named %s%s", scope->name,
				 scope->has_children ? WITH_CHILDREN : "");
	case SCOPE_CGROUP:
		return xasprintf("cgroup %s",
				 scope->name + (text_starts_with(scope->name, "/sys/fs/cgroup/")
							? strlen("/sys/fs/cgroup")
							: 0));
	case SCOPE_USER:
		return xstrdup("your own processes");
	default:
		return xstrdup("whole system");
	}
}
