/*
 * What the engine knows of a source. All but `create` may be NULL, and all run on the model thread.
 *
 * There is nothing here for the budget, for uprobes or for pruning: the session walks its accounts
 * and its probe sets itself, and a source is given the id of a stack only at the moment of
 * emitting it.
 */
#pragma once

#include "model/query.h"
#include "session/offers.h"

struct source_ops {
	uint64_t settings; /* the SETTING_BIT of each that it takes */

	/* Returns the `self` of the rest, or NULL if it has no part in this session. */
	void *(*create)(struct session *session);
	/* For what would count the arming of the others: they have settled by now. */
	void (*start_last)(void *self);

	void (*set)(void *self, const struct request *request);
	void (*describe)(const void *self, struct settings *settings);
	void (*complete)(void *self, struct offers *offers);
	/* The screen wants other views than before. */
	void (*query)(void *self, const struct query *query);

	/* After `reset`. Never once the session is stopping. */
	void (*scope_replaced)(void *self);
	/* `is_forked` is false for a process that was found by a search. */
	void (*process_joined)(void *self, uint32_t pid, bool is_forked);

	/* After anything has happened. Returns by when it must be called again. */
	uint64_t (*update)(void *self);
	/* Whether the kernel has caught up with what was asked for. */
	bool (*is_settled)(const void *self);
	/* Emits what has been counted up to `time`. */
	void (*flush)(void *self, uint64_t time);
	/* Drops what it has not emitted, and its doubts about what it has. */
	void (*reset)(void *self);

	/* Updates go on until its jobs are done, and one more flush follows. */
	void (*stop)(void *self);
	void (*destroy)(void *self);
};
