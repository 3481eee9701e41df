/* What all parts of a live engine share. Only the model thread may touch it, unless noted. */
#pragma once

#include "base/worker.h"
#include "engine/setup.h"
#include "model/emitter.h"

#include <stdatomic.h>

/* One for each kind of slow work, so that none waits behind another. */
enum worker_id {
	WORKER_LOADER,
	WORKER_KALLSYMS,
	WORKER_DWARF,
	WORKER_DOWNLOAD,
	WORKER_PERF,
	WORKER_PROBES,
	WORKER_FTRACE,
	WORKER_LISTINGS,
	WORKER_FILES,
	WORKER_COUNT
};

struct core {
	const struct engine_config *config; /* any thread may read it */
	/* CLOCK_MONOTONIC, or NEVER until then. Arming and disarming, which take seconds, lie
	 * outside. */
	uint64_t origin, end;
	struct mailbox mailbox;
	struct emitter emitter;
	struct worker *workers[WORKER_COUNT];
	unsigned jobs[WORKER_COUNT]; /* not finished yet */
	bool is_starting;	     /* a bad request now ends the program */
	struct error rejection;
	atomic_bool abandoned; /* workers skip what only improves names */

	/* These jobs have been given up on, and are not among `jobs`. */
	atomic_uint left_behind;
	VEC(struct core_job *) put_off;
	bool is_stuck[WORKER_COUNT]; /* on a job that those behind it cannot do without */
	uint64_t next_look, next_retry;
};

/* The file that a job reads. The job must share nothing with others, since they may overtake it. */
struct job_file {
	const char *path; /* must last as long as the job */
	int fd;		  /* or -1 */
	/* Runs on the model thread if the file does not answer. `finish` may still follow. */
	void (*give_up)(void *job);
};

/* The first member of a job's own struct. */
struct core_job {
	struct job job;
	struct core *core;
	enum worker_id worker;
	void (*work)(void *job);
	void (*finish)(void *job);
	struct job_file file;
	bool is_put_off, is_left_behind, is_given_up;
};

void core_init(struct core *core, const struct engine_config *config, event_handler *handle,
	       void *context);
void core_free(struct core *core);
/* Runs `work` on a worker and then `finish`, if any, on the model thread; then frees the job. */
void core_submit(struct core *core, enum worker_id worker, void *job, void (*work)(void *job),
		 void (*finish)(void *job));
/* The same for a job that can be left behind. */
void core_submit_reading(struct core *core, enum worker_id worker, void *job,
			 void (*work)(void *job), void (*finish)(void *job), struct job_file file);
/* Looks for jobs that are stuck. Returns by when it must be called again. */
uint64_t core_watch_jobs(struct core *core);
/* Whether there are jobs worth waiting for. */
bool core_is_busy(const struct core *core, enum worker_id worker);
bool core_has_jobs(const struct core *core);
/* Waits for those, and has them skip what only improves names. */
void core_drain(struct core *core);
/* Whether nothing may be freed or closed, since something is stuck. The program must then end by
 * foreign_exit(). */
bool core_must_stay(const struct core *core);
bool core_has_stayed(void);

/* A CLOCK_MONOTONIC time, or the present, as a time in the event stream. */
uint64_t core_time(const struct core *core, uint64_t clock);
uint64_t core_now(const struct core *core);
void core_status(struct core *core, struct status status);
PRINTF_LIKE(3, 4)
void core_say(struct core *core, enum message_level level, const char *format, ...);
/* Tells the user that something that they asked for cannot be done. */
void core_refuse(struct core *core, const struct error *error);
