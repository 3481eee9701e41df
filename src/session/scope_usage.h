/* How much CPU time the scope uses, and how much it could get. Costs are shares of these. */
#pragma once

#include "session/scope_watch.h"

/* For measurements that take a while. */
extern const struct job_queue measuring_queue;

/* Of all reports so far. */
struct usage_totals {
	uint64_t used; /* by processes that were there to be asked */
	uint64_t sampled;
	double switches;
	bool knows_switches; /* in the last report */
};

/* Start with `session` set and the rest zero. */
struct scope_usage {
	struct session *session;
	uint64_t sampled_time; /* to be added to: the CPU time that the samples stand for */
	bool are_all_sampled;  /* to be set: no process is too short for that to have its share */
	double switch_cost;    /* to be set: what sampling adds to each switch between tasks */
	bool wants_switches;   /* to be set: count those even if they cost nothing */
	struct usage_totals totals;

	struct map processes; /* struct used_time by pid */
	uint64_t collected;   /* by functop, of its command */
	uint64_t departed;    /* of those that have gone, which their parents may show again */
	uint64_t exits, next_reading;
	uint64_t used,
		used_by_children; /* since the last report; the second, by those that have gone */
	bool has_been_read;

	struct survey *survey; /* of the threads; NULL while a job has it */
	bool is_surveying, knows_switches;
	uint64_t next_survey, survey_cost;
	double switch_rate; /* for each nanosecond on a CPU */
};

void scope_usage_free(struct scope_usage *usage);
/* When the session's clock starts, and with each new scope. */
void scope_usage_restart(struct scope_usage *usage);
/* Keeps the budget's capacity up to date. Returns by when it must be called again. */
uint64_t scope_usage_update(struct scope_usage *usage);
/* For the last report, which comes some time after the end. */
void scope_usage_read(struct scope_usage *usage);
/* Fills in the scope's part of a tick whose other figures are known, unless that can wait. */
void scope_usage_report(struct scope_usage *usage, struct tick *tick);

/* When a measurement that began at `start` and has just ended may be repeated. */
uint64_t measurement_due(uint64_t start, uint64_t least_interval);
