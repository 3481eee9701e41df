/* The importers of text, and what they share. */
#pragma once

#include "format/import/import.h"

/* Each says whether a line holds data in its format, and may change the line. */
bool ftrace_recognises(char *line);
bool perf_script_recognises(char *line);
bool folded_recognises(char *line);

void ftrace_import(struct import *import);
void perf_script_import(struct import *import);
void folded_import(struct import *import);

/* Passes over the present line, and tells of that in a note. `cause` must last. */
void import_stray_line(struct import *import, const char *cause);
/* Announces the source that the file stands for. */
void import_announce(struct import *import, struct status status);
/* Moves the clock to a time on the file's own clock, and returns it as a time in the event stream.
 */
uint64_t import_advance(struct import *import, uint64_t time);
/* Ticks at each whole second that the clock has passed, or right now. */
void import_tick_seconds(struct import *import);
void import_tick_now(struct import *import);

/* One frame of a stack that another tool has named. */
struct named_frame {
	uint32_t image, function;
	uint64_t offset;
	bool is_inlined; /* into the frame before it */
};

typedef VEC(struct named_frame) named_frame_vec;

/* The frames are root first. `locations` remembers those that are defined already. */
uint32_t import_stack(struct import *import, struct map *locations, const named_frame_vec *frames);
/* A decimal number times `unit`, without the rounding of a double. Moves `*text` past it. */
bool import_decimal(char **text, uint64_t unit, uint64_t *value);
