/* What the start of a file of `perf script` tells about all its lines. */
#pragma once

#include "format/import/lines.h"

struct perf_layout {
	size_t address_end; /* the column in which that of each frame ends, if they agree; or 0 */
	size_t spacing;	    /* the blank lines that pasting has put after every line */
	size_t titles;	    /* the lines before the first sample that has a frame */
	bool has_sure_headings, has_times;
	bool lacks_indentation; /* which pasting has taken from its frames */
	bool has_names;		/* in its frames */
	bool is_flat;		/* each line that looks like a frame is a sample of its own */
	bool has_time_steps;	/* each time counts from the one before: --deltatime */
};

struct perf_layout perf_layout_survey(const struct lines *lines);
/* Whether the line is a frame of a call chain, or a sample that has nothing but its frame. */
bool perf_layout_is_frame(const struct perf_layout *layout, const char *line);
