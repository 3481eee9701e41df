/* A run of the live engine from start to end, with or without a command. */
#pragma once

#include "cli/command.h"
#include "cli/options.h"

struct watch {
	struct options *options;
	struct command command;
	struct engine *engine;
	int signals;
	uint64_t deadline;
	bool has_warned_of_scope;
	bool was_cut_short;	     /* we ended the command, because time was up */
	bool has_inherited_children; /* from what exec has replaced */
};

/* Gets each view, and returns whether to go on. */
typedef bool view_handler(void *context, const struct engine_view *view);

/* Arms everything, and then lets the command run. On failure there is nothing to free. */
bool watch_start(struct watch *watch, struct options *options, enum command_streams streams,
		 struct error *error);
/* Without a screen: runs until the time is up, a signal comes, or there is nothing left to watch.
 */
void watch_run(struct watch *watch, view_handler *handle, void *context);
/* Returns the last view, which must be freed before watch_free(). */
NEVER_NULL struct engine_view *watch_stop(struct watch *watch, bool wait_for_names);
/* Returns STATUS_FAILURE, having said why, if the machine is not as it was; else `status`. */
int watch_free(struct watch *watch, int status);
