#include "format/import/ftrace_text.h"

enum {
	LONGEST_LINE = 4096
};

static void send(struct ftrace_text *parser, struct trace_record *record,
		 const struct trace_names *names)
{
	/* A gap lasts until the next record. */
	if (parser->in_gap)
		parser->handle(parser->context,
			       &(struct trace_record){ TRACE_GAP, record->time, record->cpu,
						       .lost = parser->lost },
			       names);
	parser->in_gap = false;
	parser->lost = 0;
	parser->previous = (struct trace_record){ .time = record->time, .cpu = record->cpu };
	parser->handle(parser->context, record, names);
}

static void parse_line(struct ftrace_text *parser, char *text)
{
	struct ftrace_line line = ftrace_line_parse(text);
	struct trace_record record = line.record;

	if (line.kind == FTRACE_LOST) {
		parser->in_gap = true;
		parser->lost += record.lost;
	}
	if (line.kind < FTRACE_HIT)
		return;
	record.time = line.has_time ? record.time : parser->previous.time;
	record.cpu = line.has_cpu ? record.cpu : parser->previous.cpu;
	record.kind = line.kind == FTRACE_HIT	 ? TRACE_HIT
		      : line.kind == FTRACE_EXIT ? TRACE_EXIT
						 : TRACE_ENTRY;

	struct trace_record leaf_exit = record;
	send(parser, &record, &line.names);
	leaf_exit.kind = TRACE_EXIT;
	leaf_exit.is_paired = true;
	if (line.kind == FTRACE_LEAF)
		send(parser, &leaf_exit, &line.names);
}

void ftrace_text_add(struct ftrace_text *parser, const char *text, size_t size)
{
	while (size) {
		const char *end = memchr(text, '\n', size);
		size_t length = end ? (size_t)(end - text) : size;

		vec_append(&parser->partial_line, text,
			   MIN(length, LONGEST_LINE - parser->partial_line.count));
		if (!end)
			return;
		vec_push(&parser->partial_line, '\0');
		parse_line(parser, parser->partial_line.items);
		parser->partial_line.count = 0;
		text += length + 1;
		size -= length + 1;
	}
}

void ftrace_text_free(struct ftrace_text *parser)
{
	vec_free(&parser->partial_line);
}
