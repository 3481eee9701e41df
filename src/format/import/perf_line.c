/*
 *   redis-server  4121/4122 [003] U  1277.014613:  250000 cpu-clock:pppH:
 *           ffffffff816d92ca vfs_write+0x7a ([kernel.kallsyms])
 *                       125f main+0xf (/usr/bin/redis-server)
 *
 * Any column may be missing. Where two could be the same word, perf's padding tells them apart.
 */
#include "format/import/perf_line.h"

#include "base/clock.h"
#include "format/import/import.h"

#include <ctype.h>

#define RECORD_PREFIX "PERF_RECORD_"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

enum {
	MOST_HEADING_WORDS = 16,
	/* Each with the space before it. */
	COMM_WIDTH = 16,
	SHORT_CPU_WIDTH = 4,
	PERIOD_WIDTH = 11,
	ADDRESS_WIDTH = 17,
	/* How well a reading explains a line. */
	SURE_COLUMN = 3,
	PLAIN_COLUMN = 1,
};

static char *next_word(const char *word)
{
	word += strcspn(word, " ");
	return (char *)word + strspn(word, " ");
}

static bool ends_word(const char *at)
{
	return !*at || *at == ' ';
}

static bool consists_of(const char *word, const char *characters)
{
	return !ends_word(word) && ends_word(word + strspn(word, characters));
}

/* With the spaces before it. The line counts as starting with one. */
static size_t width_of(const char *line, const char *word)
{
	const char *start = word;

	while (start > line && start[-1] == ' ')
		start--;
	return (size_t)(word - start) + strcspn(word, " ") + (start == line);
}

/* perf writes -1 for an id that it does not know. */
static bool parse_id(char **at, uint32_t *id)
{
	uint64_t number = 0;

	if (text_starts_with(*at, "-1"))
		*at += strlen("-1");
	else if (strspn(*at, DIGITS) != strspn(*at, DIGITS ".") ||
		 !import_decimal(at, 1, &number) || number > UINT32_MAX)
		return false;
	*id = (uint32_t)number;
	return true;
}

static bool labels_trailer(const char *word)
{
	return text_starts_with(word, "ABI:") || text_starts_with(word, "ilen:") ||
	       text_starts_with(word, "insn:") || text_starts_with(word, "IPC:");
}

static bool is_event(const char *word)
{
	size_t length = strcspn(word, " ");

	return length > 1 && word[length - 1] == ':' && !labels_trailer(word) &&
	       strspn(word, DIGITS ".") < length - 1;
}

static bool parse_time(char *word, uint64_t *time)
{
	char *end = word;

	return import_decimal(&end, SECOND, time) && *end == ':' && ends_word(end + 1) &&
	       memchr(word, '.', (size_t)(end - word));
}

struct reading {
	const char *line;
	char *start, *at; /* of the columns, and of what follows them */
	int score;
	struct perf_heading heading;
};

static void take_word(struct reading *reading, int score)
{
	reading->at = next_word(reading->at);
	reading->score += score;
}

/* The CPU, the mode, the date and the time. */
static void read_middle_columns(struct reading *reading)
{
	const char *cpu = reading->at;
	uint64_t time;

	if (*cpu == '[' && cpu[1] != ']' && cpu[1 + strspn(cpu + 1, "-" DIGITS)] == ']')
		take_word(reading, SURE_COLUMN);
	else if (reading->score && consists_of(cpu, DIGITS) &&
		 width_of(reading->line, cpu) == SHORT_CPU_WIDTH &&
		 parse_time(next_word(cpu), &time))
		take_word(reading, PLAIN_COLUMN);
	/* The mode is padded on its right, as no name is. */
	if (consists_of(reading->at, "KUHGgMESp") &&
	    (reading->score || !*next_word(reading->at) ||
	     next_word(reading->at) - reading->at > SHORT_CPU_WIDTH))
		take_word(reading, PLAIN_COLUMN);
	if (strspn(reading->at, DIGITS "-") == strlen("2000-01-01") && reading->at[4] == '-' &&
	    consists_of(next_word(reading->at), DIGITS ":.")) {
		take_word(reading, SURE_COLUMN);
		take_word(reading, 0);
	}
	if ((reading->heading.has_time = parse_time(reading->at, &reading->heading.time)))
		take_word(reading, SURE_COLUMN);
}

static void read_ids(struct reading *reading)
{
	struct reading trial = *reading;
	struct perf_heading *heading = &trial.heading;
	char *end = trial.at;

	if (!parse_id(&end, &heading->pid))
		return;
	heading->tid = heading->pid;

	bool is_pair = *end == '/';
	if ((is_pair && (end++, !parse_id(&end, &heading->tid))) || !ends_word(end))
		return;
	take_word(&trial, is_pair ? SURE_COLUMN : PLAIN_COLUMN);

	/* A period is padded more, and comes after the middle columns. */
	struct reading later = trial;
	read_middle_columns(&later);
	if (is_pair || later.at != trial.at || width_of(trial.line, reading->at) < PERIOD_WIDTH)
		*reading = trial;
}

static void read_period(struct reading *reading)
{
	const char *next = next_word(reading->at);
	size_t width = width_of(reading->line, reading->at);
	bool is_padded = width >= PERIOD_WIDTH && width < ADDRESS_WIDTH;
	/* Pasting may have changed the padding. */
	bool is_in_place =
		is_event(next) || (width < ADDRESS_WIDTH &&
				   (!*next || (consists_of(next, HEX_DIGITS) && *next_word(next))));

	if (!consists_of(reading->at, DIGITS) ||
	    !(is_padded ||
	      (is_in_place && (reading->score >= SURE_COLUMN || width >= PERIOD_WIDTH))))
		return;

	char *digits = xstrndup(reading->at, strcspn(reading->at, " "));
	if ((reading->heading.has_period =
		     text_to_number(digits, UINT64_MAX, &reading->heading.period)))
		take_word(reading, PLAIN_COLUMN);
	free(digits);
}

/* As if the thread's name ended before `at`. */
static struct reading read_columns(const char *line, char *at)
{
	struct reading reading = { line, .heading = { .comm = "", .event = "" } };

	reading.start = reading.at = at;
	read_ids(&reading);
	read_middle_columns(&reading);
	read_period(&reading);
	if (text_starts_with(reading.at, RECORD_PREFIX)) {
		reading.heading.record = reading.at + strlen(RECORD_PREFIX);
		reading.score += SURE_COLUMN;
	} else if (is_event(reading.at)) {
		reading.heading.event = reading.at;
		reading.heading.is_metric = text_starts_with(reading.at, "metric:");
		take_word(&reading, SURE_COLUMN);
	}
	return reading;
}

static bool is_page_size(const char *word)
{
	size_t digits = strspn(word, DIGITS);

	return (digits && strchr("BKMG", word[digits] ?: ' ') && ends_word(word + digits + 1)) ||
	       (text_starts_with(word, "N/A") && ends_word(word + strlen("N/A")));
}

/* Registers, branches, the instruction or a page's size. */
static bool starts_trailer(const char *word)
{
	const char *slash = memchr(word, '/', strcspn(word, " "));

	/* The source of the data, which comes before the frame, says N/A too. */
	if (is_page_size(word))
		return !*next_word(word) || is_page_size(next_word(word)) ||
		       labels_trailer(next_word(word));
	return labels_trailer(word) ||
	       (slash && (memmem(slash, strcspn(slash, " "), "/-/", strlen("/-/"))));
}

bool perf_line_is_trailer(const char *text)
{
	const char *word = text + strspn(text, " ");

	/* The source, with -F +srccode; or else a physical address. */
	return *word == '|' || starts_trailer(word) ||
	       (consists_of(word, HEX_DIGITS) &&
		(!*next_word(word) || starts_trailer(next_word(word))));
}

/* "app.c:12", ":0", "??:?" or "libc.so.6[2724a]". */
static bool is_source_place(const char *word)
{
	const char *end = word + strcspn(word, " "), *mark = end;
	bool is_address = end[-1] == ']';

	for (mark -= is_address; mark > word && strchr(HEX_DIGITS "?", mark[-1]);)
		mark--;
	return mark > word + is_address && mark < end - is_address &&
	       mark[-1] == (is_address ? '[' : ':');
}

bool perf_line_is_source(const char *text)
{
	const char *word = text + strspn(text, " ");

	if (word == text)
		return false;
	/* A path may have spaces, but no padding. */
	while (*word && !is_source_place(word) &&
	       next_word(word) - word == (ptrdiff_t)strcspn(word, " ") + 1)
		word = next_word(word);
	if (!*word || !is_source_place(word))
		return false;
	word = next_word(word);
	return !*word || text_starts_with(word, "(inlined)") || perf_line_is_trailer(word);
}

bool perf_line_continues_record(const char *text)
{
	const char *word = text + strspn(text, " ["), *slash = word + strspn(word, DIGITS);

	return (*text == ' ' && slash > word && *slash == '/' && islower((uint8_t)slash[1]) &&
		strstr(slash, "/0")) ||
	       text_starts_with(word, "Old bytes: ") || text_starts_with(word, "New bytes: ");
}

/* Both a C++ name and a path can have brackets, but only the path's follow a space. */
static char *cut_image(char *text)
{
	for (char *open = text; (open = strstr(open, " (")); open++) {
		char *image = open + strlen(" ("), *at = image;

		for (int nesting = 1; *at && (nesting += (*at == '(') - (*at == ')'));)
			at++;
		if (!*at || (at[1] && (at[1] != ' ' || !strchr("/[", *image))))
			continue;
		*open = *at = '\0';
		return image;
	}
	return text + strlen(text);
}

static char *cut_offset(char *text)
{
	char *plus = strrchr(text, '+');

	if (!plus || !text_starts_with(plus, "+0x") || plus[3 + strspn(plus + 3, HEX_DIGITS)])
		return NULL;
	*plus = '\0';
	return plus + 1;
}

bool perf_line_frame(char *text, struct perf_frame *frame)
{
	char *digits = text + strspn(text, " "), *name = digits + strspn(digits, HEX_DIGITS);

	if (!consists_of(digits, HEX_DIGITS))
		return false;
	*frame = (struct perf_frame){ .address = strtoull(digits, NULL, 16) };
	for (char *word = next_word(digits); *word; word = next_word(word)) {
		if (starts_trailer(word) || (consists_of(word, HEX_DIGITS) && word[-2] == ' ' &&
					     perf_line_is_trailer(word))) {
			*word = '\0';
			break;
		}
	}
	for (char *end = strchr(name, '\0'); end > name && end[-1] == ' ';)
		*--end = '\0';

	char *image = cut_image(name);
	const char *offset = cut_offset(name = text_trim(name));
	cut_offset(image);
	frame->name = name;
	frame->image = image;
	frame->has_offset = offset;
	frame->offset = offset ? strtoull(offset, NULL, 16) : 0;
	return true;
}

size_t perf_line_address_end(const char *text)
{
	size_t indent = strspn(text, " ");

	return indent && consists_of(text + indent, HEX_DIGITS)
		       ? indent + strcspn(text + indent, " ")
		       : 0;
}

/* The sampled address is padded like that of the data before it, so it is the last with a name. */
static char *find_wide_address(const char *line, char *word)
{
	char *named = NULL, *bare = NULL;

	for (; *word && !starts_trailer(word); word = next_word(word)) {
		const char *end = word + strcspn(word, " ");

		if (!consists_of(word, HEX_DIGITS) || *next_word(word) == '|' ||
		    end - word >= ADDRESS_WIDTH ||
		    width_of(line, word) - (word == line + strspn(line, " ")) < ADDRESS_WIDTH)
			continue;
		if (*end && end[1] != ' ' && !perf_line_is_trailer(end))
			named = word;
		bare = word;
	}
	return named ?: bare;
}

/* The address of the data, its source or a weight. A name like dd or cc1 is none. */
static char *find_wide_number(const char *line, char *word)
{
	for (; *word; word = next_word(word))
		if (consists_of(word, HEX_DIGITS) && width_of(line, word) >= ADDRESS_WIDTH - 1 &&
		    (isdigit((uint8_t)*word) || strcspn(word, " ") > COMM_WIDTH / 2))
			return word;
	return word;
}

/* In text that has lost its padding. A tracepoint's fields may start with a number too. */
static bool parse_narrow_frame(char *word, struct perf_heading *heading)
{
	while (consists_of(word, HEX_DIGITS) && consists_of(next_word(word), HEX_DIGITS) &&
	       strchr(DIGITS, *next_word(word)) && *next_word(next_word(word)))
		word = next_word(word);
	return perf_line_frame(word, &heading->frame) &&
	       (*heading->frame.image || !*heading->event || !strchr(heading->frame.name, ' '));
}

/* A thread's name can have spaces and numbers, so the reading that explains most columns wins. */
static struct reading best_reading(char *text)
{
	char *comm = text + strspn(text, " "), *word = comm;
	struct reading best = { text, .heading = { .comm = "", .event = "" } };

	best.start = best.at = comm;
	for (int i = 0; i < MOST_HEADING_WORDS && *word; i++, word = next_word(word)) {
		if (word - comm > COMM_WIDTH && best.score && best.at <= word)
			break;

		struct reading reading = read_columns(text, word);
		/* Of two plain numbers, the first belongs to the name. */
		if (reading.score > best.score || (reading.score && reading.score == best.score &&
						   best.score == PLAIN_COLUMN && word == best.at))
			best = reading;
	}
	return best;
}

struct perf_heading perf_line_heading(char *text)
{
	char *comm = text + strspn(text, " "), *address = find_wide_address(text, comm);
	struct reading best = best_reading(text);

	/* What stands after the address is no column, unless that is a name like dd. */
	if (address && address < best.at && (address != comm || best.score < SURE_COLUMN)) {
		char first = *address;

		*address = '\0';
		best = best_reading(text);
		*address = first;
	} else if (address && address < best.at) {
		address = NULL;
	}

	struct perf_heading heading = best.heading;
	char *comm_end = best.score ? best.start : address ?: strchr(comm, '\0');
	char *gap = strstr(comm, "  ");

	heading.is_sure = best.score >= SURE_COLUMN;
	if (!heading.is_sure && !heading.pid)
		comm_end = MIN(comm_end, find_wide_number(text, comm));
	if (!text_starts_with(best.at, RECORD_PREFIX)) {
		heading.has_wide_frame = address;
		heading.has_frame =
			address ? perf_line_frame(address, &heading.frame)
				: heading.is_sure && parse_narrow_frame(best.at, &heading);
	}
	if (*heading.event)
		((char *)heading.event)[strcspn(heading.event, " ") - 1] = '\0';
	if (!best.score && gap && gap < comm_end)
		comm_end = gap;
	while (comm_end > comm && comm_end[-1] == ' ')
		comm_end--;
	heading.is_padded = comm > text && comm_end > comm && comm_end - text == COMM_WIDTH;
	if (comm_end > comm) {
		*comm_end = '\0';
		heading.comm = comm;
	}
	return heading;
}
