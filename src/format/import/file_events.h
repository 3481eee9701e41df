/* The events or sample types that a file has. One of them is shown. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/text.h"

#define TOO_MANY_EVENTS "it has over 4,096 kinds of event, which is the limit"

enum {
	MOST_FILE_EVENTS = 4096
};

struct file_event {
	char *name; /* sanitised; "" if the file does not say */
	uint64_t samples;
};

/* Start with `wanted` set, or NULL for the first, and the rest zero. */
struct file_events {
	const char *wanted;
	VEC(struct file_event) all;
	size_t shown;	  /* counts from 1; 0 while there is none */
	struct map known; /* by the name in the file */
};

/*
 * Finds or adds an event, and returns its number from 1; or 0 if there are too many. A hybrid CPU's
 * names for one event are one event.
 */
size_t file_events_add(struct file_events *events, const char *name);
/* Counts a sample of the event with that number. Returns whether it is the one that is shown. */
bool file_events_count(struct file_events *events, size_t number);
/* Fails if the wanted one is not there, or if only others have samples. */
bool file_events_check(const struct file_events *events, const char *file, struct error *error);
/* Those that have samples. The caller frees them. */
text_list file_events_names(const struct file_events *events);
/* What to tell the user if there are several; else NULL. The caller frees it. */
char *file_events_note(const struct file_events *events, const char *file);
void file_events_free(struct file_events *events);

/* NULL while there is none. */
static inline const struct file_event *file_events_shown(const struct file_events *events)
{
	return events->shown ? &events->all.items[events->shown - 1] : NULL;
}
