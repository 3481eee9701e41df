/* A file on its way to becoming events, and what all importers have for that. */
#pragma once

#include "format/import/file_events.h"
#include "format/import/kernel_map.h"
#include "format/import/lines.h"
#include "model/emitter.h"

struct import;

struct symbol_paths;

/* How sure it is that a line holds data in a format. */
enum line_fit {
	LINE_FITS_NOT,
	LINE_FITS_LOOSELY, /* lines of any text may fit so */
	LINE_FITS,
};

/* A kind of file. It has one of the two ways to be recognised. */
struct importer {
	const char *name; /* in a sentence */
	bool (*recognises)(struct cursor start);
	enum line_fit (*recognises_line)(char *line); /* it may change the line */
	/* Emits all that is left. It fails if nothing is usable; other trouble goes into notes. */
	bool (*read)(struct import *import, struct error *error);
	const char
		*if_empty; /* what a file lacks if nothing in it counts; NULL if that is no fault */
	bool has_events;   /* there may be several, of which one is shown */
	bool has_our_names;   /* functop has found them, and no other tool */
	bool has_only_sums;   /* it may have a duration, but no times */
	bool can_be_followed; /* in a pipe, as it is written */
	bool keeps_time;      /* always, so that a sliding window makes sense */
	bool needs_kernel_map;
};

struct import {
	struct input input;
	struct lines lines;
	const struct importer *importer;
	text_list notes; /* sanitised: what the user should know about the result */

	/* The caller sets these before it runs. */
	const struct kernel_map *map; /* if the importer needs it */
	const struct symbol_paths *paths;
	bool wants_inlines;
	struct file_events events; /* only `wanted` */

	/* For the importer. */
	struct emitter emitter;
	struct map locations;	 /* those that import_stack() has defined */
	struct map mangled;	 /* and import_function() */
	uint64_t origin;	 /* the file's own time when the session began */
	uint64_t now, next_tick; /* `now` is 0 in a file without times */
	uint64_t used_lines, other_events;
	uint64_t stray_lines, first_stray;
	const char *stray_cause;
};

/* Reads to the end. It fails as its importer does, or past a limit. */
bool import_run(struct import *import, event_handler *handle, void *context, struct error *error);
void import_close(struct import *import);
PRINTF_LIKE(2, 3) void import_note(struct import *import, const char *format, ...);

/* Passes over the present line, and tells of that in a note. `cause` must last. */
void import_stray_line(struct import *import, const char *cause);
/* Announces the source that the file stands for. */
void import_announce(struct import *import, struct status status);
/* The same for samples of the event that is shown. It fills in what `status` leaves out. */
void import_announce_event(struct import *import, const char *tool, struct status status);
/* Moves the clock to a time on the file's own, and returns that as a time in the event stream. */
uint64_t import_advance(struct import *import, uint64_t time);
/* Ticks at each whole second that the clock has passed. */
void import_tick_seconds(struct import *import);

/* One frame of a stack that another tool has named. */
struct named_frame {
	uint32_t image, function;
	uint64_t offset;
	bool is_inlined; /* into the frame before it */
	uint32_t line;	 /* or 0 */
};

typedef VEC(struct named_frame) named_frame_vec;

/* The frames are root first. */
uint32_t import_stack(struct import *import, const named_frame_vec *frames);
/* As emit_function(), but a name that the other tool has left mangled is demangled. */
uint32_t import_function(struct import *import, struct function function);
/* For samples of which the file does not say whose they are. */
#define UNKNOWN_THREAD                                                                             \
	((struct task){ .flags = TASK_UNKNOWN, .comm = "[unknown]", .process_comm = "[unknown]" })
/* A decimal number times `unit`, without the rounding of a double. Moves `*text` past it. */
bool import_decimal(char **text, uint64_t unit, uint64_t *value);
