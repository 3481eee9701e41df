/*
 *   23.680045 |   1)    bash-169    |  ...1. |   1.482 us    |          __cond_resched();
 *              cat-204     (  204) [000] .....    31.434623: vfs_open <-path_openat
 *      cat-204       0..... 159239us!: vfs_open <-path_openat
 *            mkdir-172   [001]    16.961348: funcgraph_exit:       ! 380.161 us |      }
 *
 * Any column may be missing, and a task's name can hold anything, bars and dashes too.
 */
#include "format/import/ftrace_line.h"

#include "base/clock.h"
#include "format/import/import.h"
#include "model/timing.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.$" DIGITS

enum {
	INDENT = 2,
	LARGEST_CPU_NUMBER = 65535,
	LONGEST_TASK_NAME = 15,
};

static char *skip_spaces(char *at)
{
	return at + strspn(at, " ");
}

/* Moves past any spaces and `word`, if that comes next. */
static bool take(char **at, const char *word)
{
	char *start = skip_spaces(*at);

	if (!text_starts_with(start, word))
		return false;
	*at = start + strlen(word);
	return true;
}

static bool take_decimal(char **at, uint64_t unit, uint64_t *value)
{
	char *start = skip_spaces(*at);

	if (!import_decimal(&start, unit, value))
		return false;
	*at = start;
	return true;
}

static bool take_cpu(char **at, struct ftrace_line *line)
{
	char *start = skip_spaces(*at);
	unsigned long cpu = isdigit((uint8_t)*start) ? strtoul(start, at, 10) : ULONG_MAX;

	line->record.cpu = (uint32_t)cpu;
	return line->has_cpu = cpu <= LARGEST_CPU_NUMBER;
}

static bool parse_flags(const char *flags, size_t length, struct trace_record *record)
{
	if (length < 3 || length > 7 || !strchr(".dDbX", flags[0]) ||
	    !strchr(".nNpPlLbB", flags[1]) || !strchr(".hHszZlL", flags[2]) ||
	    memchr(flags, '-', length))
		return false;
	record->flags = (strchr("dD", flags[0]) ? TRACE_IRQS_OFF : 0) |
			(strchr("bD", flags[0]) ? TRACE_BH_OFF : 0) |
			(strchr("nNbB", flags[1]) ? TRACE_NEED_RESCHED : 0) |
			(strchr("pNLB", flags[1]) ? TRACE_PREEMPT_RESCHED : 0) |
			(strchr("hHZ", flags[2]) ? TRACE_HARD_IRQ : 0) |
			(strchr("sH", flags[2]) ? TRACE_SOFT_IRQ : 0) |
			(strchr("zZ", flags[2]) ? TRACE_NMI : 0);
	record->preempt_count = (uint8_t)strtoul((char[]){ flags[3], '\0' }, NULL, 16);
	return true;
}

/* "comm-tid" and nothing else. */
static bool parse_task(char *text, const char **comm, uint32_t *tid)
{
	char *dash = strrchr(text = text_trim(text), '-');
	uint64_t number;

	if (!dash || !text_to_number(dash + 1, UINT32_MAX, &number))
		return false;
	*dash = '\0';
	*comm = text;
	*tid = (uint32_t)number;
	return true;
}

/* From after the task's id to the colon after the time. Returns what follows, or NULL. */
static char *parse_event_columns(char *at, struct ftrace_line *line)
{
	if (*at != ' ')
		return NULL;
	if (take(&at, "(") && (at += strspn(at, " -" DIGITS), !take(&at, ")")))
		return NULL;

	bool is_bracketed = take(&at, "[");
	/* In the latency format the flags follow at once. */
	if (!take_cpu(&at, line) || (is_bracketed ? !take(&at, "]") : strchr(" :", *at) != NULL))
		return NULL;
	at = skip_spaces(at);
	if (!isdigit((uint8_t)*at)) {
		size_t length = strcspn(at, " ");

		parse_flags(at, length, &line->record);
		at = skip_spaces(at + length);
	}

	/* A bare integer is from a clock that counts something other than time. */
	char *unit = at + strspn(at, DIGITS);
	line->has_time = *unit == '.' || text_starts_with(unit, "us");
	if (!line->has_time)
		at = unit != at ? unit : NULL;
	else if (!take_decimal(&at, *unit == '.' ? SECOND : MICROSECOND, &line->record.time))
		return NULL;
	else if (take(&at, "us") && *at && strchr(TIMING_MARKERS, *at))
		at++;
	if (!at || !take(&at, ":"))
		return NULL;
	/* trace-cmd report --ts-diff */
	if (take(&at, "(+") && (at += strspn(at, DIGITS), !take(&at, ")")))
		return NULL;
	return at;
}

/* Without what a log has put before it, or trace-cmd: the name of an instance or of a file. */
static const char *bare_task_name(const char *name)
{
	for (const char *gap; (gap = strstr(name, "  ")) &&
			      (strlen(name) > LONGEST_TASK_NAME || (gap > name && gap[-1] == ':'));)
		name = gap + strspn(gap, " ");
	while (strlen(name) > LONGEST_TASK_NAME && strchr(name, ' '))
		name = strchr(name, ' ') + 1;
	return name;
}

/* The columns that stand before every kind of event, unless function_graph prints it. */
static char *parse_event_context(char *text, struct ftrace_line *line)
{
	for (char *dash = strchr(text, '-'); dash; dash = strchr(dash + 1, '-')) {
		struct ftrace_line trial = *line;
		char *end = dash + 1 + strspn(dash + 1, DIGITS);
		char *body = end > dash + 1 ? parse_event_columns(end, &trial) : NULL;

		if (!body)
			continue;
		*end = '\0';
		*line = trial;
		line->has_task = parse_task(text, &line->comm, &line->record.tid);
		line->comm = bare_task_name(line->comm);
		return body;
	}
	return NULL;
}

struct name {
	char *start, *end, *module;
};

/* "name+0x4/0x250 [module] <ffffffff8f86edf4>", of which only the first part is always there. */
static bool take_name(char **at, struct name *name)
{
	char *next = skip_spaces(*at);

	*name = (struct name){ next, next + strspn(next, NAME_CHARACTERS), NULL };
	next = name->end;
	if (text_starts_with(next, "+0x"))
		next += strspn(next, "+x/abcdef" DIGITS);
	if (text_starts_with(next, " [") && strchr(next, ']')) {
		name->module = next + strlen(" [");
		next = strchr(next, ']') + 1;
	}
	if (text_starts_with(next, " <") && isxdigit((uint8_t)next[2]) && strchr(next, '>'))
		next = strchr(next, '>') + 1;
	*at = next;
	return name->end != name->start;
}

/* Only once the whole line has been looked at, since it cuts the text. */
static void adopt_name(struct name name, struct ftrace_line *line)
{
	*name.end = '\0';
	line->names.function = name.start;
	if (name.module)
		line->names.module = strsep(&name.module, "]");
}

static bool parse_hit(char *at, bool needs_caller, struct ftrace_line *line)
{
	struct name function, caller = { 0 };

	/* trace-cmd report -R names the fields. */
	if (take(&at, "ip="), !take_name(&at, &function))
		return false;
	if (*at == '(' && strstr(at, ") <-"))
		at = strstr(at, ") <-") + 1;
	if ((take(&at, "<--") || take(&at, "<-") || take(&at, "parent_ip="))
		    ? !take_name(&at, &caller)
		    : needs_caller)
		return false;
	if (take(&at, "(repeats:") ? !take_decimal(&at, 1, &line->repeats) : *at)
		return false;
	adopt_name(function, line);
	if (caller.start) {
		*caller.end = '\0';
		line->names.caller = caller.start;
	}
	line->kind = FTRACE_HIT;
	return true;
}

/* Seconds, or microseconds since the start. Only a CPU after it tells those from a duration. */
static bool take_graph_time(char **text, uint64_t *time)
{
	char *at = *text;
	bool is_time = take_decimal(&at, SECOND, time) && take(&at, "|");

	if (!is_time) {
		at = *text;
		is_time = take_decimal(&at, MICROSECOND, time) && take(&at, "us") &&
			  take(&at, "|") && skip_spaces(at)[strspn(skip_spaces(at), DIGITS)] == ')';
	}
	if (is_time)
		*text = at;
	return is_time;
}

/* The time and the CPU. Returns what follows them. */
static char *parse_graph_start(char *text, struct ftrace_line *line)
{
	struct ftrace_line trial = *line;
	uint64_t time;
	char *at;

	if (take_graph_time(&text, &time)) {
		line->record.time = time;
		line->has_time = true;
	}
	at = text;
	if (!take_cpu(&at, &trial) || *at != ')')
		return text;
	line->record.cpu = trial.record.cpu;
	line->has_cpu = true;
	return at + 1;
}

static bool parse_duration(char *at, struct ftrace_line *line)
{
	at = skip_spaces(at);
	if (take(&at, "==========>") || take(&at, "<==========") || !*at)
		return !*skip_spaces(at);
	at += strchr(TIMING_MARKERS, *at) != NULL;
	return line->has_duration = take_decimal(&at, MICROSECOND, &line->record.duration) &&
				    (take(&at, "us") || take(&at, "\xc2\xb5s")) &&
				    !*skip_spaces(at);
}

/* The task, the flags and the duration, with bars between them. They are taken from the right. */
static bool parse_graph_columns(char *columns, struct ftrace_line *line)
{
	char *bar = strrchr(columns, '|');

	if (parse_duration(bar ? bar + 1 : columns, line)) {
		if (!bar)
			return true;
		*bar = '\0';
		bar = strrchr(columns, '|');
	}

	const char *flags = text_trim(bar ? bar + 1 : columns);
	if (parse_flags(flags, strlen(flags), &line->record)) {
		if (!bar)
			return true;
		*bar = '\0';
	}
	return line->has_task = parse_task(columns, &line->comm, &line->record.tid);
}

/* `comment` is NULL, or the text after its opening mark. */
static void parse_call(char *at, char *comment, struct ftrace_line *line)
{
	struct name name;
	char *close;

	if (take(&at, "}")) {
		line->kind = *at && !take(&at, "(") ? FTRACE_UNKNOWN : FTRACE_EXIT;
		/* The comment may also hold just the return value. */
		if (comment && take_name(&comment, &name) && *comment != '=')
			adopt_name(name, line);
	} else if (!*skip_spaces(at)) {
		line->kind = comment ? FTRACE_OTHER_EVENT : FTRACE_DECORATION;
	} else if (take_name(&at, &name) && *at == '(' &&
		   ((close = strstr(at, ");")) || (close = strstr(at, ") {")))) {
		line->kind = close[1] == ';' ? FTRACE_LEAF : FTRACE_ENTRY;
		adopt_name(name, line);
	}
}

static void parse_switch(char *at, char *arrow, struct ftrace_line *line)
{
	*arrow = '\0';
	if (parse_task(at, &line->previous_comm, &line->previous_tid) &&
	    parse_task(arrow + strlen(" =>"), &line->comm, &line->record.tid))
		line->kind = FTRACE_SWITCH;
}

static void parse_graph(char *text, struct ftrace_line *line)
{
	char *at = parse_graph_start(text, line);
	char *comment = strstr(at, "*/") ? strstr(at, "/* ") : NULL;

	if (comment) {
		*comment = '\0';
		comment += strlen("/* ");
	}

	char *bar = strrchr(at, '|');
	if (!bar && line->has_cpu && strstr(at, " => ")) {
		parse_switch(at, strstr(at, " => "), line);
		return;
	}
	if (bar) {
		*bar = '\0';
		line->has_bar = true;
		if (!parse_graph_columns(at, line))
			return;
		at = bar + 1;
	}

	/* One or two spaces follow a column. */
	size_t spaces = strspn(at, " ");
	line->record.depth = (int32_t)MIN((spaces - (at != text && spaces)) / INDENT, INT16_MAX);
	parse_call(text_trim(at), comment, line);
	/* A call that was wrapped onto the next line leaves only its columns here. */
	if (line->kind == FTRACE_DECORATION && line->has_duration)
		line->kind = FTRACE_UNKNOWN;
}

/* The number after `label`, or 0. */
static uint64_t field_of(const char *text, const char *label, int base)
{
	const char *field = strstr(text, label);

	return field ? strtoull(field + strlen(label), NULL, base) : 0;
}

/* A version of trace-cmd writes these two in one base, which only the line's own time tells. */
static uint64_t raw_duration(const char *text, const struct ftrace_line *line)
{
	const char *start = strstr(text, "calltime=") ? "calltime=" : "start: ",
		   *end = strstr(text, "rettime=") ? "rettime=" : "end: ";
	int base = line->record.time - field_of(text, end, 10) + SECOND < 2 * SECOND ? 10 : 16;

	return field_of(text, end, base) -
	       MIN(field_of(text, start, base), field_of(text, end, base));
}

/*
 * As trace-cmd report prints them with -N, and with -R:
 *   <-- vfs_mkdir (0) (start: 7048780f0  end: 70487c943) over: 0
 *   func=vfs_mkdir depth=0 overrun=0 calltime=7048780f0 rettime=70487c943
 */
static bool parse_raw_call(char *at, enum ftrace_line_kind kind, struct ftrace_line *line)
{
	struct name name;
	uint64_t depth;

	if (!(take(&at, "-->") || take(&at, "<--") || take(&at, "func=")) ||
	    !take_name(&at, &name) || !(take(&at, "(") || take(&at, "depth=")) ||
	    !take_decimal(&at, 1, &depth))
		return false;
	line->kind = kind;
	line->record.depth = (int32_t)MIN(depth, INT16_MAX);
	line->has_duration = kind == FTRACE_EXIT && (strstr(at, "rettime=") || strstr(at, "end: "));
	line->record.duration = line->has_duration ? raw_duration(at, line) : 0;
	adopt_name(name, line);
	return true;
}

/* Past whatever stands before the column of the CPU, if that is no time; else the text itself. */
static char *skip_unknown_prefix(char *text)
{
	const char *bar = strrchr(text, '|');
	struct ftrace_line trial = { 0 };

	parse_graph_start(text, &trial);
	for (char *close = text;
	     bar && !trial.has_cpu && (close = strstr(close + 1, ") ")) && close < bar;) {
		char *cpu = close;

		while (cpu > text && isdigit((uint8_t)cpu[-1]))
			cpu--;
		if (cpu < close && cpu > text && strchr(" :", cpu[-1]))
			return cpu;
	}
	return text;
}

/* Also the counts in a header, which tell how much the ring buffer has overwritten. */
static bool parse_loss(char *at, struct ftrace_line *line)
{
	char *counts = text_starts_with(at, "# entries-in-buffer/") ? strchr(at, ':')
		       : text_starts_with(at, "# latency: ")	    ? strchr(at + 1, '#')
								    : NULL;
	uint64_t kept, written;

	if (counts && (counts++, take_decimal(&counts, 1, &kept)) && take(&counts, "/") &&
	    take_decimal(&counts, 1, &written)) {
		line->record.lost = written - MIN(kept, written);
		return line->record.lost;
	}
	if (!take(&at, "CPU:") || !take_cpu(&at, line) || !take(&at, "[") || !strstr(at, "EVENTS"))
		return false;
	take(&at, "LOST");
	take_decimal(&at, 1, &line->record.lost);
	return true;
}

static bool is_decoration(char *at)
{
	static const char *const starts[] = { "=> ",
					      "(Overruns: ",
					      "cpus=",
					      "version = ",
					      "Dumping ftrace buffer:",
					      "Average wakeup latency: ",
					      "Maximum Latency: ",
					      "Minimum Latency: ",
					      "RT task timings:" };
	struct ftrace_line trial = { 0 };

	/* # also marks a call of over a millisecond. */
	if (*at == '#')
		return at++, !(take_decimal(&at, MICROSECOND, &trial.record.duration) &&
			       take(&at, "us") && take(&at, "|"));
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (text_starts_with(at, starts[i]))
			return true;
	return !at[strspn(at, "-")] || text_ends_with(at, "[SUBBUFFER START]") ||
	       text_starts_with(at, "TIME EXTEND: ") || text_starts_with(at, "TIME STAMP: ") ||
	       text_starts_with(at, "PADDING: ") ||
	       (text_starts_with(at, "CPU ") && text_ends_with(at, " is empty"));
}

static void parse_event(char *body, struct ftrace_line *line)
{
	enum ftrace_line_kind kind = take(&body, "funcgraph_entry:")  ? FTRACE_ENTRY
				     : take(&body, "funcgraph_exit:") ? FTRACE_EXIT
								      : FTRACE_UNKNOWN;

	if (kind) {
		if (!parse_raw_call(body, kind, line))
			parse_graph(body, line);
	} else if (take(&body, "<stack trace>") || take(&body, "<user stack trace>")) {
		line->kind = FTRACE_DECORATION;
	} else if (take(&body, "function:"), !parse_hit(body, false, line)) {
		line->kind = FTRACE_OTHER_EVENT;
	}
}

/* trace-cmd report --debug ends each line with where in the buffer it was: " [83526:0x6bc:36]". */
static void cut_buffer_place(char *text)
{
	char *open = text_ends_with(text, "]") ? strrchr(text, '[') : NULL;

	if (open && open > text && open[-1] == ' ' && strstr(open, ":0x") &&
	    open[1 + strspn(open + 1, DIGITS "abcdefx:")] == ']')
		open[-1] = '\0';
}

struct ftrace_line ftrace_line_parse(char *text)
{
	struct ftrace_line line = { .names = { "", "", "" }, .comm = "", .previous_comm = "" };
	char *body;

	cut_buffer_place(text);
	if (parse_loss(skip_spaces(text), &line)) {
		line.kind = FTRACE_LOST;
	} else if ((*text != '#' || text[1] != ' ') && (body = parse_event_context(text, &line))) {
		parse_event(body, &line);
	} else if (is_decoration(skip_spaces(text))) {
		line.kind = FTRACE_DECORATION;
	} else if (!parse_hit(text, true, &line)) {
		parse_graph(skip_unknown_prefix(text), &line);
	}
	return line;
}
