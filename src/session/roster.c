#include "session/roster.h"

#include "base/clock.h"
#include "bpf_host/bpf_loader.h"

#define LONGEST_WAY_OUT (2 * SECOND)

void roster_open(struct roster *roster, struct record_reader *reader)
{
	if (!bpf_loader_check("BPF programs", &roster->filter_problem) ||
	    !(roster->filter = scope_filter_open(&roster->filter_problem)))
		return;
	record_reader_add(reader, (struct record_feed){ scope_filter_drain, roster->filter });
	record_reader_wake_on(reader, roster->filter->joins_map);
}

void roster_free(struct roster *roster)
{
	map_free(&roster->members);
	map_free(&roster->departed);
	scope_filter_close(roster->filter);
}

/* In a container, the filter can read the PID only of a task that is in the very same one. */
static bool can_be_numbered(const struct scope *scope, const u32_vec *pids)
{
	if (procfs_in_initial_pid_namespace())
		return true;
	vec_foreach(pid, pids)
		if (!procfs_shares_pid_namespace(*pid))
			return false;
	return !scope_is_open(scope);
}

bool roster_follow(struct roster *roster, const struct scope *scope, const u32_vec *pids)
{
	return roster->filter && scope->kind != SCOPE_SYSTEM &&
	       scope_filter_follow(roster->filter) && can_be_numbered(scope, pids);
}

void roster_replace(struct roster *roster, const struct scope *scope, const u32_vec *pids,
		    bool is_unborn)
{
	roster->since = clock_now();
	roster->kind = scope->kind;
	roster->has_lost_forks = false;
	roster->is_followed = roster_follow(roster, scope, pids);
	map_free(&roster->members);
	map_free(&roster->departed);
	vec_foreach(pid, pids)
		map_insert(&roster->members, *pid)->value = roster->since;
	if (roster->filter)
		scope_filter_replace(
			roster->filter,
			&(struct scope_rule){ scope->kind == SCOPE_SYSTEM, pids,
					      scope->kind == SCOPE_COMM ? scope->name : NULL,
					      scope->kind == SCOPE_CGROUP ? scope->name : NULL,
					      is_unborn });
}

static enum standing judge_fork(struct roster *roster, const struct record *record)
{
	const struct map_entry *member = map_find(&roster->members, record->pid);

	if (map_find(&roster->members, record->parent.pid))
		return member ? STANDING_KNOWN : STANDING_FORKED;
	/* An outsider has taken its pid. */
	if (member && record->time > member->value)
		roster_remove(roster, record->pid);
	map_remove(&roster->departed, record->pid);
	return STANDING_OUTSIDER;
}

enum standing roster_judge(struct roster *roster, const struct record *record,
			   bool tracks_outsiders)
{
	bool has_stack = record->kind == RECORD_SAMPLE || record->kind == RECORD_COUNTED_STACK;

	roster->has_lost_forks |=
		record->kind == RECORD_LOSS && record->loss.kind == LOSS_PROCESS_RECORDS;
	if (roster->kind == SCOPE_SYSTEM || !record->pid)
		return STANDING_KNOWN;
	/* In its last microseconds a task has no number any more, and no row to go to. */
	if (record->pid > LARGEST_PID || record->tid > LARGEST_PID)
		return STANDING_OUTSIDER;
	if (record->kind == RECORD_FORK &&
	    (tracks_outsiders || map_find(&roster->members, record->parent.pid)))
		return judge_fork(roster, record);
	if (map_find(&roster->members, record->pid))
		return STANDING_KNOWN;
	if (record->time < roster->since)
		return STANDING_OUTSIDER;
	if (record->kind == RECORD_JOIN && record->is_at_exec)
		return roster->kind == SCOPE_CGROUP || roster->kind == SCOPE_COMM
			       ? STANDING_JOINED
			       : STANDING_OUTSIDER;
	if (record->kind == RECORD_JOIN)
		return roster->kind == SCOPE_CGROUP ? STANDING_JOINED_LATE : STANDING_OUTSIDER;
	if (has_stack && map_find(&roster->departed, record->pid))
		return STANDING_KNOWN;
	/*
	 * The kernel's list lags behind, so it can take an outsider with a reused pid, and all its
	 * children, for members. The forks tell better, if there are all of them and no other way
	 * in.
	 */
	if (tracks_outsiders &&
	    !(has_stack && (roster->has_lost_forks || roster->kind == SCOPE_CGROUP)))
		return STANDING_OUTSIDER;
	if (!procfs_is_alive(record->pid))
		return STANDING_KNOWN;
	/* The kernel has known it to be in the scope: it was moved there, or its fork was lost. */
	return roster->kind == SCOPE_CGROUP ? STANDING_JOINED_LATE : STANDING_FORKED;
}

void roster_add(struct roster *roster, uint32_t pid, uint64_t time, enum standing standing)
{
	map_insert(&roster->members, pid)->value = time;
	map_remove(&roster->departed, pid);
	roster->has_missed |= standing == STANDING_JOINED_LATE || !roster->is_followed;
	if (roster->filter)
		scope_filter_list(roster->filter, pid, true);
}

void roster_remove(struct roster *roster, uint32_t pid)
{
	map_remove(&roster->members, pid);
	map_insert(&roster->departed, pid)->value = clock_now();
	if (roster->filter)
		scope_filter_list(roster->filter, pid, false);
}

void roster_update(struct roster *roster)
{
	uint64_t unfollowed = roster->filter ? scope_filter_unfollowed(roster->filter) : 0;
	struct map departed = map_copy(&roster->departed);
	uint64_t now = clock_now();

	roster->has_missed |= unfollowed != roster->unfollowed;
	roster->unfollowed = unfollowed;
	map_foreach(member, &departed)
		if (now - member->value > LONGEST_WAY_OUT)
			map_remove(&roster->departed, member->key);
	map_free(&departed);
}
