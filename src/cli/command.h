/* The program that functop runs. It is held back before exec until every source is armed. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

enum command_streams {
	STREAMS_SHARED,
	STREAMS_OUTPUT_TO_ERROR, /* our standard output carries a recording */
	STREAMS_CAPTURED,	 /* no input, its own session, and all output into a pipe */
};

struct command {
	pid_t pid;
	char *path;
	int gate;   /* a socket: it waits for a byte from us, and sends back why exec failed */
	int output; /* if captured; else -1 */
	bool has_own_session, has_exited;
	int status; /* as a shell gives it */
};

/* Must come before any thread is started, and before our signals or limits are changed. */
bool command_prepare(struct command *command, char *const *arguments, enum command_streams streams,
		     struct error *error);
bool command_release(struct command *command, struct error *error);
/* Collects it if it has exited. */
bool command_has_exited(struct command *command);
/* Ends it if it still runs, politely at first. */
void command_stop(struct command *command);
/* The same, and frees everything. */
void command_end(struct command *command);
