/* Notices other users of the controls that ftrace does not keep apart. Changes nothing. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Whether no tracer that shares the graph's controls runs, except in `own_prefix` (may be NULL). */
bool rivals_leave_graph(int tracefs, const char *own_prefix, struct error *error);
/* Whether nobody has anything running or stored in the top-level buffer. */
bool rivals_leave_top_level(int tracefs, struct error *error);

/* What the controls that decide our figures held when we last set them. A zeroed one is empty. */
struct control_watch {
	text_list paths, values;
};

void control_watch_start(struct control_watch *watch, int tracefs, const char *prefix,
			 bool is_graph);
/* Names a control that someone else has changed since. */
bool control_watch_check(const struct control_watch *watch, int tracefs, struct error *error);
void control_watch_free(struct control_watch *watch);
