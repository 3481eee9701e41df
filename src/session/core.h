/* What all parts of a live engine share. Only the model thread may touch it, unless noted. */
#pragma once

#include "engine/setup.h"
#include "model/emitter.h"
#include "resolve/context.h"

#include <stdatomic.h>

/* One for each kind of slow work, so that none waits behind another. */
enum worker_id {
	WORKER_PERF,
	WORKER_PROBES,
	WORKER_FTRACE,

	WORKER_FILES,
	WORKER_COUNT
};

struct core {
	const struct engine_config *config; /* any thread may read it */
	struct jobs jobs;
	struct emitter emitter;
	struct resolve_context resolving;
	bool is_starting; /* a bad request now ends the program */
	struct error rejection;
};

extern const struct job_queue core_queues[WORKER_COUNT];

/* The first member of a job's own struct. */
struct core_job {
	struct core *core;
	void (*finish)(void *job);
};

void core_init(struct core *core, const struct engine_config *config, event_handler *handle,
	       void *context);
void core_free(struct core *core);
/* Runs `work` on a worker and then `finish`, if any, on the model thread; then frees the job. */
void core_submit(struct core *core, enum worker_id worker, void *job, void (*work)(void *job),
		 void (*finish)(void *job));
/* Whether there are jobs worth waiting for. */
bool core_is_busy(const struct core *core, enum worker_id worker);

/* A CLOCK_MONOTONIC time, or the present, as a time in the event stream. */
uint64_t core_time(const struct core *core, uint64_t clock);
uint64_t core_now(const struct core *core);
void core_status(struct core *core, struct status status);
PRINTF_LIKE(3, 4)
void core_say(struct core *core, enum message_level level, const char *format, ...);
/* Tells the user that something that they asked for cannot be done. */
void core_refuse(struct core *core, const struct error *error);
