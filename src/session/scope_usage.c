#include "session/scope_usage.h"

#include <sys/resource.h>

#define LAZY_SURVEY_INTERVAL (500 * MILLISECOND)
#define KEPT_BY_A_SURVEY 0.8
#define LEAST_CAPACITY 0.01
enum {
	/* So that measuring a scope of thousands takes no more than a small part of the time. */
	PAUSE_PER_MEASURING = 300
};

const struct job_queue measuring_queue = { "measuring", PATIENCE_WITH_THE_KERNEL,
					   "measuring costs" };

struct used_time {
	uint64_t own, children;
};

struct survey {
	u32_vec pids;
	struct map threads; /* struct scheduling by tid */
	uint64_t time;
	double span, running, waiting, switches; /* sums in which the past fades */
};

uint64_t measurement_due(uint64_t start, uint64_t least_interval)
{
	return clock_now() +
	       MAX(least_interval,
		   PAUSE_PER_MEASURING * (clock_read(CLOCK_THREAD_CPUTIME_ID) - start));
}

static uint64_t time_of_our_children(void)
{
	struct rusage used = { 0 };

	getrusage(RUSAGE_CHILDREN, &used);
	return (uint64_t)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * SECOND +
	       (uint64_t)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) * MICROSECOND;
}

static uint64_t advance(uint64_t *known, uint64_t now)
{
	uint64_t step = now - MIN(*known, now);

	*known += step;
	return step;
}

/* One that has joined since the last reading may be much older than that. */
static void meet_new_members(struct scope_usage *usage)
{
	uint64_t now = clock_now(), own;

	map_foreach(member, &usage->session->watch->roster.members) {
		uint32_t pid = (uint32_t)member->key;

		if (map_find(&usage->processes, pid) || !procfs_cpu_time(pid, &own))
			continue;
		usage->used += MIN(own, now - MIN(member->value, now));
		map_insert(&usage->processes, pid)->pointer =
			xmemdup(&(struct used_time){ own, procfs_children_time(pid) },
				sizeof(struct used_time));
	}
}

/* Adds what each process has used since, and forgets those that have gone. Returns their time. */
static uint64_t read_processes(struct scope_usage *usage)
{
	struct map known = map_copy(&usage->processes);
	uint64_t departed = 0, own;

	map_foreach(entry, &known) {
		struct used_time *used = entry->pointer;

		if (scope_watch_covers(usage->session->watch, (uint32_t)entry->key) &&
		    procfs_cpu_time((uint32_t)entry->key, &own)) {
			usage->used += advance(&used->own, own);
			continue;
		}
		departed += used->own + used->children;
		free(used);
		map_remove(&usage->processes, entry->key);
	}
	map_free(&known);
	return departed;
}

/* A child that lives and dies between two readings shows only in the time that its parent collects.
 */
void scope_usage_read(struct scope_usage *usage)
{
	const struct scope_watch *watch = usage->session->watch;
	uint64_t collected = 0, began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	bool has_exits = advance(&usage->exits, watch->exits) || usage->departed ||
			 usage->session->emitter.end != NEVER;
	uint64_t departed = read_processes(usage);

	if (has_exits)
		map_foreach(entry, &usage->processes)
			collected += advance(&((struct used_time *)entry->pointer)->children,
					     procfs_children_time((uint32_t)entry->key));
	if (watch->scope.kind == SCOPE_COMMAND)
		collected += advance(&usage->collected, time_of_our_children());
	/* One that was collected just after it was read would count twice. */
	if (collected)
		departed += read_processes(usage);
	usage->used_by_children += collected - MIN(collected, departed + usage->departed);
	usage->departed = departed - MIN(departed, collected);

	meet_new_members(usage);
	usage->has_been_read = true;
	usage->next_reading = measurement_due(began, 0);
}

void scope_usage_restart(struct scope_usage *usage)
{
	map_free_pointers(&usage->processes);
	scope_usage_read(usage);
	usage->used = usage->used_by_children = usage->sampled_time = 0;
	usage->session->budget.unreported_target_cost = 0;
	usage->has_been_read = false;
	usage->next_reading = 0;
}

void scope_usage_report(struct scope_usage *usage, struct tick *tick)
{
	struct session *session = usage->session;

	if (!session->is_stopping && clock_now() >= usage->next_reading)
		scope_usage_read(usage);
	usage->used += tick->all_cpu - tick->idle_cpu;
	if (!usage->has_been_read)
		return;

	usage->totals.used += usage->used;
	usage->totals.sampled += usage->sampled_time;
	usage->totals.switches += (double)usage->used * usage->switch_rate;
	usage->totals.knows_switches = usage->wants_switches && usage->knows_switches;

	/* A parent also collects the whole time of a child that is older than the scope. */
	if (usage->are_all_sampled && session->watch->scope.kind != SCOPE_COMMAND)
		usage->used_by_children = 0;

	/* The samples also cover a process that has gone, and whose parent is not watched. */
	uint64_t used = MAX(usage->used + usage->used_by_children, usage->sampled_time);
	tick->added_cpu = session->budget.unreported_target_cost +
			  (uint64_t)((double)used * usage->switch_rate * usage->switch_cost);
	tick->scope_cpu = MAX(MAX(used, tick->added_cpu), 1);
	usage->used = usage->used_by_children = usage->sampled_time = 0;
	session->budget.unreported_target_cost = 0;
	usage->has_been_read = false;
}

static void survey_thread(struct survey *survey, const struct scheduling *before,
			  const struct scheduling *now, uint64_t elapsed)
{
	/* One that has not been seen before may be new, or only new to the scope. */
	if (!before && now->running + now->waiting > elapsed)
		return;
	before = before ?: &(struct scheduling){ 0 };
	survey->running += (double)(now->running - MIN(before->running, now->running));
	survey->waiting += (double)(now->waiting - MIN(before->waiting, now->waiting));
	survey->switches += (double)(now->switches - MIN(before->switches, now->switches));
}

static void run_survey(void *data)
{
	struct survey *survey = data;
	struct map before = survey->threads;
	uint64_t now = clock_now(), elapsed = survey->time ? now - survey->time : 0;
	struct scheduling scheduling;

	survey->threads = (struct map){ 0 };
	survey->time = now;
	survey->span = KEPT_BY_A_SURVEY * survey->span + (double)elapsed;
	survey->running *= KEPT_BY_A_SURVEY;
	survey->waiting *= KEPT_BY_A_SURVEY;
	survey->switches *= KEPT_BY_A_SURVEY;
	vec_foreach(pid, &survey->pids) {
		u32_vec threads = procfs_threads(*pid);

		vec_foreach(tid, &threads) {
			if (!procfs_scheduling(*pid, *tid, &scheduling))
				continue;
			survey_thread(survey, map_pointer(&before, *tid), &scheduling, elapsed);
			map_insert(&survey->threads, *tid)->pointer =
				xmemdup(&scheduling, sizeof(scheduling));
		}
		vec_free(&threads);
	}
	map_free_pointers(&before);
	vec_free(&survey->pids);
}

/* Each of the three is too low for some scopes: for those that sleep, or that have many threads. */
static double capacity_of(const struct survey *survey)
{
	if (survey->span <= 0 || survey->waiting <= 0)
		return 1;

	double used = survey->running / survey->span;
	double unhindered = 1 - survey->waiting / survey->span;
	double granted = survey->running / (survey->running + survey->waiting);
	return MIN(MAX(MAX(used, unhindered), MAX(granted, LEAST_CAPACITY)), 1);
}

static void finish_survey(void *owner, void *data)
{
	struct scope_usage *usage = owner;
	const struct survey *survey = usage->survey = xmemdup(data, sizeof(*survey));

	usage->is_surveying = false;
	usage->session->budget.capacity = capacity_of(survey);
	usage->knows_switches = survey->running > 0;
	usage->switch_rate = survey->running > 0 ? survey->switches / survey->running : 0;
}

uint64_t scope_usage_update(struct scope_usage *usage)
{
	struct session *session = usage->session;
	bool is_limited = session->budget.accounts.count && session->budget.limit > 0;

	if (usage->is_surveying || session->is_stopping || session->is_suspended ||
	    session->watch->has_ended ||
	    !(is_limited || usage->switch_cost > 0 || usage->wants_switches))
		return NEVER;
	if (clock_now() < usage->next_survey)
		return usage->next_survey;

	struct survey *survey = usage->survey ?: NEW(struct survey);
	usage->next_survey =
		clock_now() +
		MAX(is_limited || survey->span <= 0 ? BUDGET_WINDOW : LAZY_SURVEY_INTERVAL,
		    PAUSE_PER_MEASURING * usage->survey_cost);
	survey->pids = scope_watch_members(session->watch);
	usage->survey = NULL;
	usage->survey_cost = 0;
	usage->is_surveying = true;
	jobs_submit(&session->jobs, &measuring_queue,
		    (struct job_plan){ survey, run_survey, usage, finish_survey,
				       .cpu_time = &usage->survey_cost });
	return NEVER;
}

void scope_usage_free(struct scope_usage *usage)
{
	if (usage->survey)
		map_free_pointers(&usage->survey->threads);
	free(usage->survey);
	map_free_pointers(&usage->processes);
}
