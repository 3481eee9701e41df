#include "engine/recorder/conditions.h"

#include "base/units.h"
#include "linux/procfs.h"
#include "session/scope_watch.h"

/* Ticks come a little late, and one may follow a stall closely. */
#define SHORTEST_LOOK (900 * MILLISECOND)

static void warn_if_out_of_reach(struct session *session, const struct condition *condition)
{
	u32_vec cpus = procfs_online_cpus();

	if (cpus.count && condition->limit >= (double)cpus.count)
		session_say(session, MESSAGE_PROBLEM,
			    "%s cannot hold here, since all CPUs together make %zu%%",
			    condition->text, 100 * cpus.count);
	vec_free(&cpus);
}

static bool start_one(struct conditions *conditions, const struct condition *condition,
		      struct error *error)
{
	const struct scope *scope = &conditions->session->config->scope;
	struct watched_condition watched = { condition, .read_at = clock_now() };

	if (condition->kind == CONDITION_EXIT) {
		conditions->living.count = 0;
		vec_append(&conditions->living, scope->pids.items, scope->pids.count);
		return true;
	}
	if (condition->kind == CONDITION_CPU)
		warn_if_out_of_reach(conditions->session, condition);
	if (condition->kind == CONDITION_PRESSURE) {
		if (scope->kind == SCOPE_CGROUP &&
		    pressure_is_in_cgroup(scope->name, condition->resource))
			watched.cgroup = scope->name;
		if (!pressure_read(watched.cgroup, condition->resource, &watched.total, error))
			return error_set(error, "--when %s: %s", condition->text, error->message);
	}
	vec_push(&conditions->watched, watched);
	return true;
}

bool conditions_start(struct conditions *conditions, struct session *session,
		      const struct recorder_settings *settings, struct error *error)
{
	*conditions = (struct conditions){ session, .settings = settings };
	vec_foreach(condition, &settings->conditions)
		if (!start_one(conditions, condition, error))
			return false;
	return true;
}

void conditions_free(struct conditions *conditions)
{
	vec_foreach(watched, &conditions->watched)
		free(watched->sighting.reason);
	vec_free(&conditions->watched);
	vec_free(&conditions->living);
	map_free(&conditions->running_calls);
	free(conditions->slow.reason);
}

/* Of all since the last look, the slowest gives the reason. */
static void note_slow_call(struct conditions *conditions, uint64_t function, uint64_t end,
			   uint64_t duration, const char *verb)
{
	struct sighting *slow = &conditions->slow;
	uint64_t start = end - MIN(duration, end);

	slow->from = slow->reason ? MIN(slow->from, start) : start;
	slow->to = MAX(slow->to, end);
	if (slow->reason && duration <= conditions->longest_slow)
		return;
	conditions->longest_slow = duration;
	free(slow->reason);
	slow->reason =
		xasprintf("a call of %s %s %s",
			  conditions->session->profile->catalog.functions.items[function]->name,
			  verb, units_duration(duration).text);
}

/* A call is news once, or one thread that hangs would hide the slow calls of all others. */
static void note_explained_call(struct conditions *conditions, const struct event *event)
{
	const struct probed_call *call = &event->explained.call;
	uint64_t key = explained_call_key(&event->explained);

	if (map_find(&conditions->running_calls, key))
		conditions->slow.to = MAX(conditions->slow.to, event->time);
	else
		note_slow_call(
			conditions,
			conditions->session->profile->probes.items[call->probe].probe.function,
			event->time, call->duration,
			call->flags & CALL_FINISHED ? "took" : "had run for");
	if (call_is_over(call->flags))
		map_remove(&conditions->running_calls, key);
	else
		map_insert(&conditions->running_calls, key);
}

void conditions_note(struct conditions *conditions, const struct event *event)
{
	uint64_t threshold = conditions->settings->graph_threshold;

	if (event->kind == EVENT_TICK) {
		conditions->scope_cpu += event->tick.scope_cpu;
	} else if (event->kind == EVENT_EXPLAINED_CALL) {
		note_explained_call(conditions, event);
	} else if (event->kind == EVENT_KEPT_CALL && threshold) {
		const uint64_t *root = event->kept_call.steps.items;

		if (root[STEP_DURATION] >= threshold)
			note_slow_call(conditions, root[STEP_FUNCTION],
				       event->time + root[STEP_DURATION], root[STEP_DURATION],
				       "took");
	}
}

static char *describe_share(const struct conditions *conditions,
			    const struct watched_condition *watched, double share)
{
	static const char *const wants[PRESSURE_RESOURCE_COUNT] = { "a CPU", "input or output",
								    "memory" };
	const struct session *session = conditions->session;

	if (watched->condition->kind == CONDITION_CPU)
		return xasprintf("%s used %.0f%% of one CPU",
				 session->watch->scope.kind == SCOPE_SYSTEM
					 ? "the whole system"
					 : "the watched processes",
				 100 * share);
	return xasprintf("tasks %s waited for %s %.0f%% of the time",
			 watched->cgroup ? "in the cgroup" : "on this machine",
			 wants[watched->condition->resource], 100 * MIN(share, 1));
}

/* By the clock and not by the ticks, which a starved functop gets to late. */
static void look_at_total(const struct conditions *conditions, struct watched_condition *watched,
			  uint64_t total, uint64_t time)
{
	uint64_t now = clock_now();
	/* A cgroup that is made again starts from zero. */
	double share = units_ratio(total - MIN(watched->total, total), now - watched->read_at);

	if (now - watched->read_at < SHORTEST_LOOK)
		return;
	watched->is_known = true;
	if (share > watched->condition->limit)
		watched->sighting = (struct sighting){ describe_share(conditions, watched, share),
						       watched->read_at_tick, time };
	watched->total = total;
	watched->read_at = now;
	watched->read_at_tick = time;
}

static void look_at_pressure(const struct conditions *conditions, struct watched_condition *watched,
			     uint64_t time)
{
	struct error error;
	uint64_t total;
	bool is_read = pressure_read(watched->cgroup, watched->condition->resource, &total, &error);

	if (is_read)
		look_at_total(conditions, watched, total, time);
	else if (!watched->has_told_of_gap)
		session_say(conditions->session, MESSAGE_PROBLEM, "%s is not checked for now: %s",
			    watched->condition->text, error.message);
	watched->has_told_of_gap = !is_read;
}

static bool have_slow_calls_been_in_slices(const struct conditions *conditions)
{
	const struct profile *profile = conditions->session->profile;

	vec_foreach(each, &profile->probes)
		if (each->probe.measures & MEASURE_SLOW && each->probe.flags & COUNT_ESTIMATED)
			return true;
	return conditions->settings->graph_threshold &&
	       profile->statuses[SOURCE_TRACING].flags & STATUS_SLICED;
}

static void look_at_slow_calls(const struct conditions *conditions,
			       struct watched_condition *watched, uint64_t time)
{
	watched->is_known =
		conditions->slow.reason || time - watched->read_at_tick >= SHORTEST_LOOK;
	if (watched->is_known)
		watched->read_at_tick = time;
	watched->sighting = conditions->slow;
	if (conditions->slow.reason)
		watched->sighting.reason = xstrdup(conditions->slow.reason);
	if (watched->has_told_of_gap || !have_slow_calls_been_in_slices(conditions))
		return;
	watched->has_told_of_gap = true;
	session_say(conditions->session, MESSAGE_PROBLEM,
		    "tracing has gone over its budget, and rests whenever it does, so --when slow "
		    "will miss calls; --budget 0 lifts the limit");
}

void conditions_look(struct conditions *conditions, uint64_t time)
{
	vec_foreach(watched, &conditions->watched) {
		watched->is_known = false;
		free(watched->sighting.reason);
		watched->sighting = (struct sighting){ 0 };
		if (watched->condition->kind == CONDITION_SLOW)
			look_at_slow_calls(conditions, watched, time);
		else if (watched->condition->kind == CONDITION_PRESSURE)
			look_at_pressure(conditions, watched, time);
		/* A scope of thousands is not measured at each tick. One that is, never has 0. */
		else if (conditions->scope_cpu > watched->total)
			look_at_total(conditions, watched, conditions->scope_cpu, time);
	}
	free(conditions->slow.reason);
	conditions->slow = (struct sighting){ 0 };
}

char *conditions_find_exits(struct conditions *conditions)
{
	const struct scope *scope = &conditions->session->config->scope;
	u32_vec *living = &conditions->living;
	text_list gone = { 0 };

	for (size_t i = 0; i < living->count;) {
		if (procfs_is_alive(living->items[i])) {
			i++;
			continue;
		}
		vec_push(&gone, xstrdup(units_plain(living->items[i]).text));
		vec_erase(living, i, 1);
	}
	if (!gone.count)
		return NULL;

	const char *noun = gone.count > 1 ? "processes" : "process";
	char *pids = text_list_phrase(&gone, " and ");
	char *reason = scope->kind == SCOPE_COMMAND
			       ? xasprintf("the command %s ended", text_basename(scope->name))
			       : xasprintf("%s %s ended", noun, pids);
	free(pids);
	return reason;
}
