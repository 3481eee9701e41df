/* The slow part of keeping perf events on a scope. It runs on a worker, and holds only copies. */
#pragma once

#include "bpf_host/frame_programs.h"
#include "linux/perf_open.h"
#include "linux/perf_set.h"
#include "session/scope.h"

/* How events are confined to the scope. */
enum reach {
	REACH_TASKS,	/* each thread has events, which its children inherit */
	REACH_CPUS,	/* each CPU has one, for the whole system or for a cgroup */
	REACH_FILTERED, /* each CPU has one, and BPF drops the samples of outsiders */
};

/* How to open one kind of event over a scope. */
struct perf_recipe {
	struct perf_event_attr attr; /* zeroed for none at all */
	size_t ring_size, least_ring_size;
	bool is_on_all_cpus; /* whichever ones the user has chosen */
	bool is_on_one_cpu;
	int program; /* a BPF program that counts in the scope in place of samples, or 0 */
	const struct frame_programs *frames; /* which add a runtime's to each sample; or NULL */
	uint32_t frames_slot;
};

struct perf_opening {
	struct scoped_events *events; /* not for the worker to look at */
	uint32_t generation;
	struct perf_recipe recipe;
	struct perf_set *set;
};

struct perf_job {
	struct scope scope;
	u32_vec pids;
	const u32_vec *chosen_cpus;
	enum reach reach;
	int filter; /* the program of REACH_FILTERED */
	bool is_before_exec;
	VEC(struct perf_opening) openings;
	bool has_failed;
	struct error error;
};

/* Each takes a struct perf_job. Opening stops at the first failure. */
void perf_job_open(void *data);
/* Adds the processes to sets that are open. */
void perf_job_extend(void *data);
/* Closes the sets, and frees all that the job holds. */
void perf_job_close(void *data);
