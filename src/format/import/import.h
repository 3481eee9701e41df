/* Tells by content what a file is, and turns it into events. */
#pragma once

#include "format/import/kernel_map.h"
#include "format/import/lines.h"
#include "model/emitter.h"

enum file_kind {
	FILE_RECORDING,
	FILE_TICKS, /* /proc/profile */
	FILE_FTRACE,
	FILE_PERF_SCRIPT,
	FILE_FOLDED,
};

struct import {
	struct input input;
	struct lines lines;
	enum file_kind kind;
	const struct kernel_map *map; /* the caller sets it for FILE_TICKS */
	text_list notes;	      /* sanitised: what the user should know about the result */

	/* For the importers of text. */
	struct emitter emitter;
	uint64_t origin;	 /* the file's own time when the session began */
	uint64_t now, next_tick; /* `now` is 0 in a file without times */
	uint64_t used_lines, other_events;
	uint64_t stray_lines, first_stray;
	const char *stray_cause;
};

/* Reads as much as it takes to know `kind`. The import must not move. On failure it is closed. */
bool import_open(struct import *import, const char *path, struct error *error);
/* Reads to the end. It fails if nothing is usable, or past a limit; other trouble is in the notes.
 */
bool import_run(struct import *import, event_handler *handle, void *context, struct error *error);
void import_close(struct import *import);
PRINTF_LIKE(2, 3) void import_note(struct import *import, const char *format, ...);
