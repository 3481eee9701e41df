#include "source/ftrace_decoder.h"

#include "base/cursor.h"
#include "base/file.h"
#include "source/tracefs.h"

#include <event-parse.h>
#include <kbuffer.h>
#include <unistd.h>

/* Every record starts with a u16 type, u8 flags, u8 preemption count and s32 thread id. */
enum {
	COMMON_SIZE = 8,
	PAGE_HEADER_SIZE = 16,
	PAGE_LENGTH_MASK = (1 << 27) - 1
};

static const struct {
	const char *event, *fields[FIELD_COUNT];
} record_names[TRACE_GAP] = {
	[TRACE_ENTRY] = { "funcgraph_entry",
			  { [FIELD_FUNCTION] = "func", [FIELD_DEPTH] = "depth" } },
	[TRACE_EXIT] = { "funcgraph_exit",
			 { "func", "depth", [FIELD_CALL_TIME] = "calltime",
			   [FIELD_RETURN_TIME] = "rettime" } },
	[TRACE_HIT] = { "function", { [FIELD_FUNCTION] = "ip", [FIELD_CALLER] = "parent_ip" } },
};

struct cpu_stream {
	uint32_t cpu;
	struct kbuffer *page;
	byte_vec pages;
	size_t next_page;
	const uint8_t *record; /* the next one, or NULL */
	unsigned long long time;
};

struct ftrace_decoder {
	struct trace_layout layout;
	raw_trace_handler *handle;
	void *context;
	VEC(struct cpu_stream) streams;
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
					  .size = COMMON_SIZE };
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

struct ftrace_decoder *ftrace_decoder_create(const struct trace_layout *layout,
					     raw_trace_handler *handle, void *context)
{
	struct ftrace_decoder *decoder = NEW(struct ftrace_decoder);

	*decoder = (struct ftrace_decoder){ *layout, handle, .context = context };
	return decoder;
}

void ftrace_decoder_destroy(struct ftrace_decoder *decoder)
{
	if (!decoder)
		return;
	vec_foreach(stream, &decoder->streams) {
		kbuffer_free(stream->page);
		vec_free(&stream->pages);
	}
	vec_free(&decoder->streams);
	free(decoder);
}

static bool has_sane_length(const uint8_t *page, size_t page_size)
{
	struct cursor header = cursor_over(page + sizeof(uint64_t), sizeof(uint64_t));

	return (cursor_u64(&header) & PAGE_LENGTH_MASK) <= page_size - PAGE_HEADER_SIZE;
}

/* A gap is announced as soon as the page before it is used up, which is when it begins. */
static void load_next_page(const struct ftrace_decoder *decoder, struct cpu_stream *stream)
{
	size_t page_size = decoder->layout.page_size;

	while (!stream->record && stream->next_page + page_size <= stream->pages.count) {
		uint8_t *page = stream->pages.items + stream->next_page;

		stream->next_page += page_size;
		if (!has_sane_length(page, page_size) || kbuffer_load_subbuffer(stream->page, page))
			continue;

		/* -1 if the page had no room for the count. */
		int missed = kbuffer_missed_events(stream->page);
		stream->record = kbuffer_read_event(stream->page, &stream->time);
		if (missed)
			decoder->handle(decoder->context,
					&(struct trace_record){
						TRACE_GAP, kbuffer_timestamp(stream->page),
						stream->cpu, .lost = (uint64_t)MAX(missed, 0) },
					0, 0);
	}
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
	struct cursor common =
		cursor_over(stream->record, (size_t)MAX(kbuffer_event_size(stream->page), 0));
	size_t size = cursor_left(&common);
	uint16_t type = (uint16_t)cursor_number(&common, sizeof(type));

	for (enum trace_kind kind = TRACE_ENTRY; kind < TRACE_GAP; kind++) {
		const struct record_layout *layout = &decoder->layout.records[kind];

		if (layout->type != type || !layout->size || size < layout->size)
			continue;

		uint64_t called = read_field(stream->record, layout, FIELD_CALL_TIME),
			 returned = read_field(stream->record, layout, FIELD_RETURN_TIME);
		struct trace_record record = { kind, stream->time, stream->cpu,
					       .duration = returned - MIN(called, returned) };
		record.flags = cursor_u8(&common);
		record.preempt_count = cursor_u8(&common);
		record.tid = cursor_u32(&common);
		record.depth = (int32_t)read_field(stream->record, layout, FIELD_DEPTH);
		decoder->handle(decoder->context, &record,
				read_field(stream->record, layout, FIELD_FUNCTION),
				read_field(stream->record, layout, FIELD_CALLER));
		return;
	}
}

static struct cpu_stream *stream_of(struct ftrace_decoder *decoder, uint32_t cpu)
{
	vec_foreach(stream, &decoder->streams)
		if (stream->cpu == cpu)
			return stream;
	vec_push(&decoder->streams,
		 { cpu, .page = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE) });
	return vec_last(&decoder->streams);
}

/* Keeps the page that is being read, and the position in it. */
static void add_pages(const struct ftrace_decoder *decoder, struct cpu_stream *stream,
		      struct trace_chunk *chunk)
{
	if (!stream->record) {
		vec_free(&stream->pages);
		stream->pages = chunk->bytes;
		stream->next_page = 0;
		chunk->bytes = (byte_vec){ 0 };
		load_next_page(decoder, stream);
		return;
	}

	size_t page_size = decoder->layout.page_size;
	int position = kbuffer_curr_offset(stream->page);
	vec_erase(&stream->pages, 0, stream->next_page - page_size);
	vec_append(&stream->pages, chunk->bytes.items, chunk->bytes.count);
	stream->next_page = page_size;
	kbuffer_load_subbuffer(stream->page, stream->pages.items);
	stream->record = kbuffer_read_event(stream->page, &stream->time);
	while (stream->record && kbuffer_curr_offset(stream->page) < position)
		stream->record = kbuffer_next_event(stream->page, &stream->time);
}

void ftrace_decoder_add(struct ftrace_decoder *decoder, struct trace_batch *batch)
{
	vec_foreach(chunk, &batch->chunks)
		add_pages(decoder, stream_of(decoder, chunk->cpu), chunk);

	for (;;) {
		struct cpu_stream *earliest = NULL;
		uint64_t until = batch->horizon;

		vec_foreach(stream, &decoder->streams) {
			if (!stream->record || stream->time >= until)
				continue;
			if (earliest && earliest->time <= stream->time) {
				until = stream->time + 1;
			} else {
				until = earliest ? earliest->time + 1 : until;
				earliest = stream;
			}
		}
		if (!earliest)
			return;
		/* Stay on this CPU until another has something earlier. */
		do {
			decode_record(decoder, earliest);
			earliest->record = kbuffer_next_event(earliest->page, &earliest->time);
			load_next_page(decoder, earliest);
		} while (earliest->record && earliest->time < until);
	}
}
