#include "sources/ftrace/ftrace_decoder.h"

#include "base/file.h"
#include "linux/tracefs.h"
#include "sources/ftrace/ftrace_page.h"

#include <event-parse.h>
#include <unistd.h>

/* Every record starts with these. */
struct common_fields {
	uint16_t type;
	uint8_t flags, preempt_count;
	uint32_t tid;
};

/* No kernel runs out of room for open calls at a smaller depth. */
enum {
	SHALLOWEST_LIMIT = 49
};

static const struct {
	const char *event, *fields[FIELD_COUNT];
} record_names[TRACE_GAP] = {
	[TRACE_ENTRY] = { "funcgraph_entry",
			  { [FIELD_FUNCTION] = "func", [FIELD_DEPTH] = "depth" } },
	[TRACE_EXIT] = { "funcgraph_exit",
			 { "func", "depth", [FIELD_CALL_TIME] = "calltime",
			   [FIELD_RETURN_TIME] = "rettime", [FIELD_OVERRUN] = "overrun" } },
	[TRACE_HIT] = { "function", { [FIELD_FUNCTION] = "ip", [FIELD_CALLER] = "parent_ip" } },
};

struct cpu_stream {
	uint32_t cpu;
	VEC(byte_vec) chunks; /* of whole pages; the first is being read */
	size_t next_page;
	struct ftrace_page page;
	struct cursor record; /* the next one, or empty */
};

bool record_layout_parse(struct record_layout *layout, enum trace_kind kind, const char *format)
{
	struct tep_handle *parser = tep_alloc();
	struct tep_event *event = NULL;

	tep_set_loglevel(TEP_LOG_NONE);
	if (parser)
		tep_parse_format(parser, &event, format, strlen(format), "ftrace");

	bool complete = event;
	*layout = (struct record_layout){ .type = event ? (uint16_t)event->id : 0,
					  .size = sizeof(struct common_fields) };
	for (size_t i = 0; complete && i < FIELD_COUNT; i++) {
		if (!record_names[kind].fields[i])
			continue;

		const struct tep_format_field *field =
			tep_find_field(event, record_names[kind].fields[i]);
		complete = field && field->size > 0 && field->size <= (int)sizeof(uint64_t) &&
			   field->offset >= 0;
		if (complete) {
			layout->fields[i] = (struct field_place){ (uint16_t)field->offset,
								  (uint16_t)field->size };
			layout->size = MAX(layout->size, (uint16_t)(field->offset + field->size));
		}
	}
	tep_free(parser);
	return complete;
}

bool trace_layout_read(struct trace_layout *layout, int tracefs, enum ftrace_tracer tracer)
{
	bool known = true;

	*layout = (struct trace_layout){ 0 };
	for (enum trace_kind kind = TRACE_ENTRY; known && kind < TRACE_GAP; kind++) {
		if ((kind == TRACE_HIT) != (tracer == TRACER_FUNCTION))
			continue;

		char *format = tracefs_read(tracefs, NULL, "events/ftrace/%s/format",
					    record_names[kind].event);
		known = format && record_layout_parse(&layout->records[kind], kind, format);
		free(format);
	}
	return known;
}

size_t trace_page_size(const struct ftrace_claim *claim)
{
	char *control = xasprintf("%sbuffer_subbuf_size_kb", claim->prefix);
	int64_t kilobytes = file_read_number(claim->tracefs, control, sysconf(_SC_PAGESIZE) / 1024);

	free(control);
	return 1024 * (size_t)kilobytes;
}

void ftrace_decoder_free(struct ftrace_decoder *decoder)
{
	vec_foreach(stream, &decoder->streams) {
		vec_foreach(chunk, &stream->chunks)
			vec_free(chunk);
		vec_free(&stream->chunks);
	}
	vec_free(&decoder->streams);
}

/* A gap is announced as soon as the page before it is used up, which is when it begins. */
static void advance_slowly(const struct ftrace_decoder *decoder, struct cpu_stream *stream)
{
	size_t page_size = decoder->layout.page_size;

	while (!(stream->record = ftrace_page_next(&stream->page)).at && stream->chunks.count) {
		byte_vec *chunk = stream->chunks.items;

		if (stream->next_page + page_size > chunk->count) {
			vec_free(chunk);
			vec_erase(&stream->chunks, 0, 1);
			stream->next_page = 0;
			continue;
		}
		stream->page = ftrace_page_open(chunk->items + stream->next_page, page_size);
		stream->next_page += page_size;
		if (stream->page.follows_loss)
			decoder->handle(decoder->context,
					&(struct trace_record){ TRACE_GAP, stream->page.time,
								stream->cpu,
								.lost = stream->page.lost },
					0, 0);
	}
}

static inline void advance(const struct ftrace_decoder *decoder, struct cpu_stream *stream)
{
	if (!ftrace_page_next_plain(&stream->page, &stream->record))
		advance_slowly(decoder, stream);
}

static uint64_t read_field(const uint8_t *record, const struct record_layout *layout, size_t field)
{
	const uint8_t *at = record + layout->fields[field].offset;
	uint64_t wide;
	uint32_t narrow;

	/* Fixed sizes, so that the copies become plain loads. */
	switch (layout->fields[field].size) {
	case sizeof(wide):
		memcpy(&wide, at, sizeof(wide));
		return wide;
	case sizeof(narrow):
		memcpy(&narrow, at, sizeof(narrow));
		return narrow;
	default:
		return layout->fields[field].size ? *at : 0;
	}
}

static void decode_record(const struct ftrace_decoder *decoder, const struct cpu_stream *stream)
{
	const uint8_t *bytes = stream->record.at;
	size_t size = cursor_left(&stream->record);
	struct common_fields common;
	enum trace_kind kind = TRACE_ENTRY;

	if (size < sizeof(common))
		return;
	memcpy(&common, bytes, sizeof(common));
	while (kind < TRACE_GAP && (decoder->layout.records[kind].type != common.type ||
				    !decoder->layout.records[kind].size))
		kind++;
	if (kind == TRACE_GAP || size < decoder->layout.records[kind].size)
		return;

	const struct record_layout *layout = &decoder->layout.records[kind];
	struct trace_record record = { kind,
				       stream->page.time,
				       stream->cpu,
				       common.tid,
				       common.flags,
				       common.preempt_count,
				       .depth = (int32_t)read_field(bytes, layout, FIELD_DEPTH) };
	if (kind == TRACE_EXIT) {
		uint64_t called = read_field(bytes, layout, FIELD_CALL_TIME),
			 returned = read_field(bytes, layout, FIELD_RETURN_TIME);

		record.duration = returned - MIN(called, returned);
		/* A thread's overruns are counted over its whole life, so the depth must fit too.
		 */
		record.is_cut = record.depth >= SHALLOWEST_LIMIT &&
				read_field(bytes, layout, FIELD_OVERRUN);
	}
	decoder->handle(decoder->context, &record, read_field(bytes, layout, FIELD_FUNCTION),
			kind == TRACE_HIT ? read_field(bytes, layout, FIELD_CALLER) : 0);
}

static struct cpu_stream *stream_of(struct ftrace_decoder *decoder, uint32_t cpu)
{
	vec_foreach(stream, &decoder->streams)
		if (stream->cpu == cpu)
			return stream;
	vec_push(&decoder->streams, { .cpu = cpu });
	return vec_last(&decoder->streams);
}

static uint64_t next_time(const struct cpu_stream *stream)
{
	return stream->record.at ? stream->page.time : UINT64_MAX;
}

/* The streams are a heap, with the earliest next record first. */
static void sink(struct cpu_stream **heap, size_t count, size_t place)
{
	for (size_t child; (child = 2 * place + 1) < count; place = child) {
		struct cpu_stream *stream = heap[place];

		child += child + 1 < count && next_time(heap[child + 1]) < next_time(heap[child]);
		if (next_time(stream) <= next_time(heap[child]))
			return;
		heap[place] = heap[child];
		heap[child] = stream;
	}
}

void ftrace_decoder_add(struct ftrace_decoder *decoder, struct trace_batch *batch)
{
	VEC(struct cpu_stream *) heap = { 0 };

	vec_foreach(chunk, &batch->chunks) {
		struct cpu_stream *stream = stream_of(decoder, chunk->cpu);

		vec_push(&stream->chunks, chunk->bytes);
		chunk->bytes = (byte_vec){ 0 };
		if (!stream->record.at)
			advance(decoder, stream);
	}
	vec_foreach(stream, &decoder->streams)
		if (stream->record.at)
			vec_push(&heap, stream);
	for (size_t place = heap.count / 2; place--;)
		sink(heap.items, heap.count, place);
	while (heap.count && next_time(heap.items[0]) < batch->horizon) {
		struct cpu_stream *first = heap.items[0];
		uint64_t until = batch->horizon;

		/* One CPU's records come in runs. */
		for (size_t child = 1; child <= 2 && child < heap.count; child++)
			until = MIN(until, next_time(heap.items[child]));
		do {
			decode_record(decoder, first);
			advance(decoder, first);
		} while (next_time(first) < until);
		sink(heap.items, heap.count, 0);
	}
	vec_free(&heap);
}
