/* A running session: walks the table of sources, and drives them by the clock. */
#pragma once

#include "session/frame_readers.h"
#include "session/scope_usage.h"
#include "session/source.h"
#include "session/stack_counts.h"

struct live {
	struct session *session;
	struct scope_watch watch;
	struct bpf_programs programs;
	struct frame_readers readers;
	struct stack_counts counts;
	struct scope_usage usage;
	int let_go_signal; /* any thread may wait for it: a suspension is complete */

	uint64_t last_tick, last_sweep, next_drain, ended_at;
	struct tick totals; /* as of the last tick, since boot or since we started */
	u32_vec cpus;
};

/* Calls an operation of each source that has it. */
#define tell_sources(session, operation, ...)                                                      \
	do {                                                                                       \
		vec_foreach(source_, &(session)->sources)                                          \
			if (source_->ops->operation)                                               \
				source_->ops->operation(source_->self, ##__VA_ARGS__);             \
	} while (0)

/* Returns once all sources are armed, or have said why not. See the session's `rejection`. */
void live_start(struct live *live, struct session *session, const struct request *requests,
		size_t request_count);
void live_set(struct live *live, const struct request *request);
struct completion live_complete(struct live *live, enum setting setting, const char *text);
/* Lets the sources act on what has happened. Returns by when it must be called again. */
uint64_t live_update(struct live *live);
/* Collects what has happened up to `time` in the event stream, and moves the clock there. */
void live_tick(struct live *live, uint64_t time);
/* See engine_stop(). */
void live_stop(struct live *live, bool wait_for_names, int interrupt);
void live_free(struct live *live);
