/* A source's end of the event stream: hands out ids, and defines each thing on first use. */
#pragma once

#include "base/alloc.h"
#include "base/map.h"
#include "model/event.h"
#include "model/limits.h"
#include "model/stack_index.h"

/* Start with `handle` and `context` set and the rest zero. */
struct emitter {
	event_handler *handle;
	void *context;
	/* When a live session began and ended, by CLOCK_MONOTONIC; NEVER until then. */
	uint64_t origin, end;
	struct map images, functions, tasks, paths, markers;
	struct stack_index stacks;
	uint32_t location_count;
	uint64_t last_status[SOURCE_COUNT];
	struct bounds *bounds; /* NULL if there are no limits */
};

/*
 * Bounds memory by handing out fewer ids. Past its limit, a task or a stack gets one only once it
 * has come up often, and is [other] until then. No count is lost. `weights` is the profile's map of
 * samples by task and stack.
 */
void emitter_limit(struct emitter *emitter, struct limits limits, const struct map *weights);
/* Whether the id stands for many tasks, so that emit_task() may give a better one next time. */
bool emitter_task_is_shared(const struct emitter *emitter, uint32_t task);

void emitter_free(struct emitter *emitter);
void emit(const struct emitter *emitter, struct event event);

/* Each returns the id of its argument, whose own `id` is ignored. NULL strings count as "". */
uint32_t emit_image(struct emitter *emitter, struct image image);
uint32_t emit_function(struct emitter *emitter, struct function function);
uint32_t emit_task(struct emitter *emitter, struct task task);
uint32_t emit_stack(struct emitter *emitter, uint32_t parent, uint32_t location);
uint32_t emit_call_path(struct emitter *emitter, uint32_t parent, uint32_t function);
/* Defines a new location if `location.id` is 0, and else renames that one. */
uint32_t emit_location(struct emitter *emitter, struct location location);
/* A frame that is no code, with `note` saying what it stands for. */
uint32_t emit_marker_function(struct emitter *emitter, const char *name, const char *note);
uint32_t emit_marker_location(struct emitter *emitter, const char *name, const char *note);
/* The frame on top of a probe's stack that has what `by=` has read. */
uint32_t emit_key_location(struct emitter *emitter, const char *key, bool is_number);
/* A one-frame stack that stands for what is missing, with `note` saying why. */
uint32_t emit_marker_stack(struct emitter *emitter, const char *name, const char *note);
uint32_t emit_truncated_root(struct emitter *emitter);
/* The function that stands for those inlined too deeply to be shown. */
uint32_t emit_truncated_inlines(struct emitter *emitter, uint32_t image);

/* For a renumbering, which no limit hinders. The first forgets all tasks and stacks. */
void emitter_start_generation(struct emitter *emitter);
uint32_t emit_stack_again(struct emitter *emitter, struct stack stack);
uint32_t emit_task_again(struct emitter *emitter, struct task task);
/* The row that the task shares with others. */
uint32_t emit_cold_task(struct emitter *emitter, const struct task *task);
/* The frame [other], which stands for those that were left out. */
uint32_t emit_gap_location(struct emitter *emitter);

/* A CLOCK_MONOTONIC time, or the present, as a time in the event stream. */
uint64_t emitter_time(const struct emitter *emitter, uint64_t clock);
uint64_t emitter_now(const struct emitter *emitter);

/* Tells the user, now. */
PRINTF_LIKE(3, 4)
void emit_message(const struct emitter *emitter, enum message_level level, const char *format, ...);
void emit_loss(const struct emitter *emitter, uint64_t time, enum loss_kind kind, uint64_t count);
/* Does nothing if the status is unchanged. */
void emit_status(struct emitter *emitter, uint64_t time, struct status status);
