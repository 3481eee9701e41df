/* Decodes ring buffer pages, and merges all CPUs' records by time. */
#pragma once

#include "model/call_builder.h"
#include "sources/ftrace/ftrace_pipes.h"

struct field_place {
	uint16_t offset, size;
};

enum {
	FIELD_FUNCTION,
	FIELD_DEPTH,
	FIELD_CALLER,
	FIELD_CALL_TIME,
	FIELD_RETURN_TIME,
	FIELD_OVERRUN,
	FIELD_COUNT
};

struct record_layout {
	uint16_t type, size; /* the size is 0 if the kernel has no such record */
	struct field_place fields[FIELD_COUNT];
};

/* They differ from kernel to kernel, so they are read from the `format` files. */
struct trace_layout {
	size_t page_size;			 /* 0 if text is read instead */
	struct record_layout records[TRACE_GAP]; /* by enum trace_kind */
};

/* The addresses in `record` are not turned into functions yet. */
typedef void raw_trace_handler(void *context, struct trace_record *record, uint64_t function,
			       uint64_t caller);

/* Start with no streams. */
struct ftrace_decoder {
	struct trace_layout layout;
	raw_trace_handler *handle;
	void *context;
	VEC(struct cpu_stream) streams;
};

/* All but the page size. False if a format is missing, or lacks a field that we need. */
bool trace_layout_read(struct trace_layout *layout, int tracefs, enum ftrace_tracer tracer);
size_t trace_page_size(const struct ftrace_claim *claim);
bool record_layout_parse(struct record_layout *layout, enum trace_kind kind, const char *format);

/* Hands on the records from before the batch's horizon, and keeps the rest for the next. */
void ftrace_decoder_add(struct ftrace_decoder *decoder, struct trace_batch *batch);
void ftrace_decoder_free(struct ftrace_decoder *decoder);
