/*
 * The lines of a text file, with what pasting does to them undone: CRLF, byte-order marks, colour
 * codes, tabs, no-break spaces, blanks at the end, the "> " of a quoted mail, and a log's prefix.
 */
#pragma once

#include "base/text.h"
#include "format/input.h"

/* Start with `input` set and the rest zero. */
struct lines {
	struct input *input;
	uint64_t number; /* of the last line given out, from 1 */
	text_list ahead; /* read, and not yet given out from `next_ahead` on */
	size_t next_ahead;
	text_buffer line;
	bool after_return;
	bool has_tabs; /* so far */
};

/* The caller may change it, until the next call. NULL at the end. */
char *lines_next(struct lines *lines);
/* Reads one more line into `ahead`, and returns it. NULL at the end. */
const char *lines_look_ahead(struct lines *lines);
/* Whether the next line has yet to be written. */
bool lines_would_wait(struct lines *lines);
void lines_free(struct lines *lines);
