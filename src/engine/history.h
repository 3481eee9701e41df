/*
 * The events behind a profile's counts, compressed in slices of a second, so that any stretch of
 * time can be counted again. To stay under its cap it sums neighbouring slices into one.
 */
#pragma once

#include "model/renumbering.h"
#include "model/timeline.h"

enum {
	HISTORY_CAP = 16 << 20
};

/* What is older than `keeps` becomes a single slice; NEVER keeps all. */
NEVER_NULL struct history *history_create(struct profile *profile, uint64_t keeps, size_t cap);
void history_destroy(struct history *history);
/* Takes each event that the profile has accepted. A reset of the profile empties the history. */
void history_add(struct history *history, const struct event *event);
/* The counts after `from` and up to `to`, both widened to the edges of slices. */
NEVER_NULL struct moment *history_moment(struct history *history, uint64_t from, uint64_t to);
/* Events that rebuild the whole profile. Their clock starts at its last reset. */
void history_replay(struct history *history, event_handler *handle, void *context);
/* The statuses and counts alone, slice by slice, with their own times. */
void history_read(struct history *history, event_handler *handle, void *context);
/* Where the slice begins that has what comes just after `time`. */
uint64_t history_edge_before(const struct history *history, uint64_t time);
/* `time`, or else the end of the sum that it falls in. */
uint64_t history_edge_after(const struct history *history, uint64_t time);
/* Drops the slices that are not needed for what comes after `time`. */
void history_forget(struct history *history, uint64_t time);
/* Whether it has had to sum anything to stay under its cap. */
bool history_has_been_full(const struct history *history);
void history_renumber(struct history *history, struct renumbering *renumbering);
struct timeline history_timeline(struct history *history);
size_t history_size(const struct history *history);
