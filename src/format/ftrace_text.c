/*
 *   23.680045 |   1)    bash-169    |  ...1. |   1.482 us    |          __cond_resched();
 *              cat-204     [000] .....    31.434623: vfs_open <-path_openat
 *
 * A task's name can hold anything, so lines are taken apart from the right.
 */
#include "format/ftrace_text.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>

enum {
	LONGEST_LINE = 4096,
	INDENT = 2
};

/* A decimal number times `unit`, without the rounding of a double. */
static uint64_t parse_scaled(const char *text, uint64_t unit)
{
	char *fraction;
	uint64_t value = strtoull(text, &fraction, 10) * unit;

	if (*fraction == '.')
		while (isdigit((uint8_t) * ++fraction) && (unit /= 10))
			value += (uint64_t)(*fraction - '0') * unit;
	return value;
}

/* Cuts off what follows the last `separator`, and returns it. */
static char *cut_last(char *line, char separator)
{
	char *found = strrchr(line, separator);

	if (found)
		*found++ = '\0';
	return found;
}

static bool parse_flags(const char *flags, struct trace_record *record)
{
	size_t length = strlen(flags);

	if (length < 4 || length > 5 || !strchr(".dDbX", flags[0]) || !strchr(".hHszZ", flags[2]))
		return false;
	record->flags = (strchr("dD", flags[0]) ? TRACE_IRQS_OFF : 0) |
			(strchr("bD", flags[0]) ? TRACE_BH_OFF : 0) |
			(strchr("nN", flags[1]) ? TRACE_NEED_RESCHED : 0) |
			(strchr("pN", flags[1]) ? TRACE_PREEMPT_RESCHED : 0) |
			(strchr("hHZ", flags[2]) ? TRACE_HARD_IRQ : 0) |
			(strchr("sH", flags[2]) ? TRACE_SOFT_IRQ : 0) |
			(strchr("zZ", flags[2]) ? TRACE_NMI : 0);
	record->preempt_count = (uint8_t)strtoul((char[]){ flags[3], '\0' }, NULL, 16);
	return true;
}

/* From text that ends in "comm-tid". */
static bool parse_task(char *text, struct trace_record *record)
{
	const char *digits = strrchr(text_trim(text), '-');
	uint64_t tid;

	if (!digits || !text_to_number(digits + 1, UINT32_MAX, &tid))
		return false;
	record->tid = (uint32_t)tid;
	return true;
}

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

/* "name", "name [module]", and either with "(arguments)". */
static struct trace_names parse_name(char *text)
{
	struct trace_names names = { text, "", "" };
	char *end = text + strcspn(text, " ("),
	     *module = text_starts_with(end, " [") ? end + 2 : NULL;

	*end = '\0';
	if (module)
		names.module = strsep(&module, "]");
	return names;
}

/* The time, CPU, task and flags columns, any of which may be missing. */
static void parse_graph_context(char *columns, struct trace_record *record)
{
	char *at = columns + strspn(columns, " "), *after = at + strspn(at, "0123456789.");

	if (after != at && text_starts_with(after, " |")) {
		record->time = parse_scaled(at, SECOND);
		at = after + strlen(" |");
	}

	unsigned long cpu = strtoul(at, &after, 10);
	if (after != at && *after == ')') {
		record->cpu = (uint32_t)cpu;
		at = after + 1;
	}
	if (!cut_last(at, '|'))
		return;

	char *flags = strrchr(at, '|');
	if (flags && parse_flags(text_trim(flags + 1), record))
		*flags = '\0';
	parse_task(at, record);
}

static void parse_graph_line(struct ftrace_text *parser, char *line)
{
	struct trace_record record = parser->previous;
	char *call = cut_last(line, '|');

	if (!call || !text_starts_with(call, "  "))
		return;
	record.depth = (int32_t)(strspn(call, " ") / INDENT) - 1;
	call = text_trim(call);

	/* The duration is the last thing before the bar, if there is one. */
	size_t length = strlen(text_trim(line)) + strspn(line, " ");
	if (text_ends_with(line, " us")) {
		for (length -= strlen(" us"); length && strchr("0123456789.", line[length - 1]);)
			length--;
		record.duration = parse_scaled(line + length, MICROSECOND);
	}
	parse_graph_context(line, &record);

	if (*call == '}') {
		char *comment = strstr(call, "/* ");
		struct trace_names names = parse_name(
			comment && comment[3] != '=' ? comment + 3 : call + strlen(call));

		record.kind = TRACE_EXIT;
		send(parser, &record, &names);
	} else if (strchr(call, '(') && !text_starts_with(call, "/*")) {
		bool is_leaf = strstr(call, ");");
		struct trace_names names = parse_name(call);
		struct trace_record leaf_exit = record;

		record.kind = TRACE_ENTRY;
		send(parser, &record, &names);
		leaf_exit.kind = TRACE_EXIT;
		if (is_leaf)
			send(parser, &leaf_exit, &names);
	}
}

static bool parse_function_line(struct ftrace_text *parser, char *line)
{
	struct trace_record record = { .kind = TRACE_HIT };
	char *caller = strrchr(line, '<');

	if (!caller || caller == line || !text_starts_with(caller - 1, " <-") ||
	    strchr(caller, '|'))
		return false;
	caller[-1] = '\0';

	char *function = cut_last(line, ':'), *time = function ? cut_last(line, ' ') : NULL;
	char *flags = time ? cut_last(line, ']') : NULL, *cpu = flags ? cut_last(line, '[') : NULL;
	if (cpu && parse_task(line, &record)) {
		struct trace_names names = parse_name(text_trim(function));

		names.caller = parse_name(text_trim(caller + strlen("<-"))).function;
		record.time = parse_scaled(time, SECOND);
		record.cpu = (uint32_t)strtoul(cpu, NULL, 10);
		parse_flags(text_trim(flags), &record);
		send(parser, &record, &names);
	}
	return true;
}

static void parse_line(struct ftrace_text *parser, char *line)
{
	const char *lost = text_starts_with(line, "CPU:") ? strstr(line, " [LOST ") : NULL;

	if (lost) {
		parser->in_gap = true;
		parser->lost += strtoull(lost + strlen(" [LOST "), NULL, 10);
	} else if (line[0] != '#' && !parse_function_line(parser, line)) {
		parse_graph_line(parser, line);
	}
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
