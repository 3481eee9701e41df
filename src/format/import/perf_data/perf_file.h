/* The records of a perf.data file, in file or pipe mode, and unpacked if it was made with -z. */
#pragma once

#include "format/import/perf_data/perf_header.h"
#include "format/input.h"

#include <zstd.h>

/* Those that perf itself adds. */
enum perf_tool_record {
	TOOL_RECORD_EVENT = 64,
	TOOL_RECORD_EVENT_TYPE,
	TOOL_RECORD_TRACING_DATA,
	TOOL_RECORD_BUILD_ID,
	TOOL_RECORD_END_OF_ROUND,
	TOOL_RECORD_ID_INDEX,
	TOOL_RECORD_HARDWARE_TRACE = 71,
	TOOL_RECORD_THREAD_MAP = 73,
	TOOL_RECORD_CPU_MAP,
	TOOL_RECORD_EVENT_UPDATE = 78,
	TOOL_RECORD_CLOCK,
	TOOL_RECORD_FEATURE,
	TOOL_RECORD_COMPRESSED,
	TOOL_RECORD_END_OF_SETUP,
	TOOL_RECORD_COMPRESSED_PADDED,
};

/* Start with `input` set and the rest zero. */
struct perf_file {
	struct input *input;
	struct perf_header header;
	uint64_t end;	     /* of its records; UINT64_MAX if they go on to that of the file */
	const char *problem; /* why they have ended before that, or NULL */
	bool is_big_endian;
	bool is_unfinished; /* perf has not got to write what follows them */

	size_t taken; /* of the input, by the last record */
	ZSTD_DCtx *unpacker;
	ZSTD_inBuffer packed;
	bool may_unpack_more;
	struct input_buffer unpacked;
};

bool perf_file_recognises(struct cursor start);
bool perf_file_open(struct perf_file *file, struct error *error);
/*
 * Gives the next record that is not for `header`; false at the end. Its body lasts until the next
 * call.
 */
bool perf_file_next(struct perf_file *file, struct perf_event_header *header, struct cursor *body);
void perf_file_free(struct perf_file *file);
