/* The slow part of sampling, which runs on WORKER_PERF. */
#pragma once

#include "sources/cpu/sampling.h"

/* Opens new sets, adds processes to the present ones, or closes old ones. */
struct perf_job {
	struct core_job job;
	struct sampling *sampling;
	struct scope scope;
	u32_vec pids;
	uint32_t stack_size;
	struct sampled_event event;
	uint32_t generation, rate;
	bool has_sampler, is_new_scope, is_new_event, is_new_cpus, is_before_exec;
	struct perf_set *tracker, *sampler;
	struct error error;
	bool failed;
};

/* Each takes a struct perf_job. */
void perf_job_open(void *argument);
void perf_job_extend(void *argument);
void perf_job_close(void *argument);

/* Whether its events only run a BPF program, which counts. */
bool perf_job_is_counter(const struct perf_job *job);
/* Whether the scope has events for each CPU, rather than for each thread. */
bool sampling_is_cpu_wide(const struct sampling *sampling, const struct scope *scope);
