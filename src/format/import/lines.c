#include "format/import/lines.h"

#include "format/import/log_prefix.h"

enum {
	TAB_STOP = 8,
	/* A folded stack of C++ templates is long. */
	LONGEST_LINE = 16 << 20,
};

static bool has_prefix(const char *at, const char *end, const char *prefix)
{
	return (size_t)(end - at) >= strlen(prefix) && !memcmp(at, prefix, strlen(prefix));
}

/* Past ESC [ digits m, or ESC [ K as grep writes it; else `at`. */
static const char *skip_colour(const char *at, const char *end)
{
	const char *last = at + 2;

	if (!has_prefix(at, end, "\033["))
		return at;
	while (last < end && ((*last >= '0' && *last <= '9') || *last == ';'))
		last++;
	return last < end && (*last == 'm' || *last == 'K') ? last + 1 : at;
}

/* Before tabs are expanded, since their stops count from the start of what was logged. */
static const char *skip_log_prefix(text_buffer *scratch, const char *at, const char *end)
{
	size_t length = MIN((size_t)(end - at), LONGEST_LOG_PREFIX);

	vec_append(scratch, at, length);
	vec_push(scratch, '\0');
	at += log_prefix_length(scratch->items);
	scratch->count = 0;
	return at;
}

static void tidy(text_buffer *line, const char *at, const char *end)
{
	line->count = 0;
	while (has_prefix(at, end, "\xef\xbb\xbf"))
		at += 3;
	while (at < end && *at == '>' && (at + 1 == end || strchr(" >\t", at[1])))
		at += 1 + has_prefix(at, end, "> ");
	at = skip_log_prefix(line, at, end);
	/* syslog writes a tab so. */
	for (; has_prefix(at, end, "#011"); at += strlen("#011"))
		vec_append(line, "        ", TAB_STOP);
	while (at < end) {
		const char *plain = at;

		while (plain < end && (uint8_t)*plain >= ' ' && *plain != '\xc2')
			plain++;
		vec_append(line, at, (size_t)(plain - at));
		if ((at = skip_colour(plain, end)) != plain || at == end)
			continue;

		bool is_space = has_prefix(at, end, "\xc2\xa0");
		do
			vec_push(line, (char)(is_space || *at == '\t' ? ' ' : *at ?: '?'));
		while (*at == '\t' && line->count % TAB_STOP);
		at += 1 + is_space;
	}
	while (line->count && *vec_last(line) == ' ')
		line->count--;
	vec_push(line, '\0');
}

/* How far the first line end is from the start, or else the size. */
static size_t find_end(struct cursor bytes, size_t from)
{
	while (from < cursor_left(&bytes) && bytes.at[from] != '\n' && bytes.at[from] != '\r')
		from++;
	return from;
}

/* One line end is LF, or CR, or any number of CRs and an LF: each terminal on the way adds a CR. */
static void finish_line_end(struct lines *lines)
{
	size_t returns = 0;
	struct cursor bytes;

	if (!lines->after_return)
		return;
	while (bytes = input_peek(lines->input, returns + 1),
	       cursor_left(&bytes) > returns && bytes.at[returns] == '\r' && returns < TAB_STOP)
		returns++;
	if (cursor_left(&bytes) > returns && bytes.at[returns] == '\n')
		input_skip(lines->input, returns + 1);
}

static bool read_line(struct lines *lines)
{
	struct cursor bytes;
	size_t length = 0;

	finish_line_end(lines);
	do {
		bytes = input_peek(lines->input, length + 1);
		length = find_end(bytes, length);
	} while (length == cursor_left(&bytes) && length < LONGEST_LINE &&
		 !lines->input->has_ended);

	bool has_end = length < cursor_left(&bytes);
	if (length >= LONGEST_LINE)
		input_refuse(lines->input, "it has a line of over 16 MiB, which is the limit");
	/* Where the input broke off, half a line could pass for a whole one. */
	if (lines->input->is_refused || (!has_end && (!length || lines->input->problem)))
		return false;
	tidy(&lines->line, (const char *)bytes.at, (const char *)bytes.at + length);
	lines->has_tabs = lines->has_tabs || (length && memchr(bytes.at, '\t', length));
	lines->after_return = has_end && bytes.at[length] == '\r';
	input_skip(lines->input, length + has_end);
	return true;
}

char *lines_next(struct lines *lines)
{
	lines->number++;
	if (lines->next_ahead < lines->ahead.count)
		return lines->ahead.items[lines->next_ahead++];
	return read_line(lines) ? lines->line.items : NULL;
}

const char *lines_look_ahead(struct lines *lines)
{
	if (!read_line(lines))
		return NULL;
	text_list_add(&lines->ahead, lines->line.items);
	return *vec_last(&lines->ahead);
}

bool lines_would_wait(struct lines *lines)
{
	struct cursor bytes = input_peek(lines->input, 0);

	return lines->input->is_stream &&
	       find_end(bytes, lines->after_return) >= cursor_left(&bytes) &&
	       input_would_wait(lines->input);
}

void lines_free(struct lines *lines)
{
	text_list_free(&lines->ahead);
	vec_free(&lines->line);
}
