/* The live view. */
#pragma once

#include "engine/engine.h"
#include "ui/events.h"

enum ui_opening {
	OPENING_SYMBOLS,
	OPENING_GRAPH,
	OPENING_PROBES
};

struct ui_options {
	bool ascii, no_colour;
	uint64_t deadline;	/* CLOCK_MONOTONIC, or NEVER */
	uint64_t refresh_limit; /* 0 is none */
	int signals;		/* a signalfd */
	/* Gets the signals that are not about the terminal. Returns whether to quit. */
	bool (*on_signal)(void *context, int signal);
	void *context;
	struct ui_events *events; /* NULL in a live session */
	enum ui_opening opening;
};

/* Returns when the user quits or the terminal goes away; false if there is no usable terminal. */
bool ui_run(struct engine *engine, const struct query *first_query,
	    const struct ui_options *options, struct error *error);
