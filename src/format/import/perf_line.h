/* One line of `perf script`, with any choice of fields. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Its strings point into the text, and are "" where the line has none. */
struct perf_frame {
	uint64_t address, offset;
	const char *name, *image;
	bool has_offset;
};

/* The first line of a sample. Its strings are like those of a frame. */
struct perf_heading {
	const char *comm, *event;
	uint32_t pid, tid;
	uint64_t time, period;
	bool has_time, has_period;
	bool is_sure;	     /* it has columns that no other line could have */
	bool is_padded;	     /* its first column is a name as perf aligns it */
	const char *record;  /* what follows PERF_RECORD_, if it is no sample; else NULL */
	bool is_metric;	     /* it only adds to the sample before it */
	bool has_frame;	     /* without call chains, the one frame follows on the same line */
	bool has_wide_frame; /* and its address is padded as only that of a frame is */
	struct perf_frame frame;
};

/* Any text can be one, if only of a thread's name. It changes the text. */
struct perf_heading perf_line_heading(char *text);
/* Whether the text is an address and what follows that. It changes the text. */
bool perf_line_frame(char *text, struct perf_frame *frame);
/* The column in which its first word ends, if it is indented and that is in hexadecimal; else 0. */
size_t perf_line_address_end(const char *text);
/* From -F +srcline: where in the source the frame before it is. */
bool perf_line_is_source(const char *text);
/* Whether it is a further line of a record of namespaces or of changed kernel code. */
bool perf_line_continues_record(const char *text);
/* Whether it holds only the fields that come after the frames, such as registers. */
bool perf_line_is_trailer(const char *text);
