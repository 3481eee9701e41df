#pragma once

#include "engine/recorder/settings.h"
#include "format/recording/recording.h"
#include "session/source.h"

/* What the command line has asked for. It must outlive the engine. */
struct engine_config {
	struct session_config session;
	VEC(struct request) requests;

	uint64_t refresh_interval;
	struct query query;		    /* the first one */
	struct recording_writer *recording; /* may be NULL */
	struct recorder_settings recorder;  /* instead of that */
	int command_output;		    /* a descriptor whose lines go to the log, or -1 */
	/* Hears of each message, on any thread. May be NULL. */
	void (*tell)(enum message_level level, const char *text);
};
