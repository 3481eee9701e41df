/* `root;...;leaf count`. Nothing says whether the root is a thread, so it stays a frame. */
#include "base/units.h"
#include "format/import/import.h"
#include "format/import/import_gauge.h"

#include <ctype.h>
#include <inttypes.h>

#define DIGITS "0123456789"
/* Counts are held in billionths, until it is known how many decimals the file needs. */
#define PRECISION UINT64_C(1000000000)

typedef unsigned __int128 fine_count;

struct folded {
	struct import *import;
	named_frame_vec frames;
	bool has_two_counts;
	VEC(fine_count) counts; /* by stack */
	uint64_t step;		/* the largest power of ten that divides all counts, up to 1 */
	/* The first lines that have a count like 12, like 1.500, and with any other fraction. */
	uint64_t whole_line, doubtful_line, fraction_line;
};

struct count {
	fine_count value;
	bool has_point;
	bool is_doubtful; /* 1.500 may be one and a half, or fifteen hundred */
};

/* Cuts the count off the line. Returns NULL, or why there is none. */
static const char *cut_count(char *line, struct count *count)
{
	char *space = strrchr(line, ' '), *digits = space ? space + 1 : NULL;

	if (!space || space < line + strspn(line, " ") || !isdigit((uint8_t)*digits))
		return "a folded stack ends in a space and a count, and this line does not";

	size_t length = strspn(digits, DIGITS);
	char *end = digits + length, *fraction = end + (*end == '.');
	size_t decimals = *end == '.' ? strspn(fraction, DIGITS) : 0;
	uint64_t whole;

	if (fraction[decimals] || (*end && !decimals))
		return "its count is not a number in plain digits";
	*count = (struct count){ .has_point = decimals,
				 .is_doubtful = decimals == 3 && length <= 3 && *digits != '0' };
	for (uint64_t unit = PRECISION; *fraction && (unit /= 10); fraction++)
		count->value += unit * (uint64_t)(*fraction - '0');
	*end = '\0';
	if (!text_to_number(digits, UINT64_MAX, &whole))
		return "its count is larger than functop can hold";
	count->value += (fine_count)whole * PRECISION;
	*space = '\0';
	return NULL;
}

static bool is_comment(const char *line)
{
	return !*line || (line[0] == '#' && (!line[1] || strchr(" #", line[1])));
}

static enum line_fit recognises_line(char *line)
{
	struct count count;

	if (is_comment(line) || cut_count(line, &count))
		return LINE_FITS_NOT;
	/* A lone name is no column of numbers, and no "key: value". */
	line = text_trim(line);
	return strchr(line, ';') ||
			       (line[strspn(line, DIGITS " ./[]-")] && !text_ends_with(line, ":"))
		       ? LINE_FITS_LOOSELY
		       : LINE_FITS_NOT;
}

/* As difffolded.pl and `functop diff` write them: the old count, and then the new. */
static bool survey_two_counts(const struct lines *lines)
{
	size_t twice = 0, once = 0;

	vec_foreach(line, &lines->ahead) {
		char *copy = xstrdup(*line);
		struct count count;

		/* A thread's name may end in a number too. */
		if (!is_comment(copy) && !cut_count(copy, &count) && strchr(copy, ';'))
			++*(cut_count(copy, &count) ? &once : &twice);
		free(copy);
	}
	return twice && !once;
}

static void add_frame(struct folded *folded, char *name)
{
	struct emitter *emitter = &folded->import->emitter;
	size_t length = strlen(name);
	char mark = '\0';

	if (length > strlen("_[k]") && name[length - 1] == ']' &&
	    text_starts_with(name + length - 4, "_[") && strchr("kji", name[length - 2])) {
		mark = name[length - 2];
		name[length - 4] = '\0';
	}

	struct named_frame frame = { .is_inlined = mark == 'i' && folded->frames.count };
	frame.image =
		frame.is_inlined
			? vec_last(&folded->frames)->image
			: emit_image(emitter, mark == 'k'   ? (struct image){ .kind = IMAGE_KERNEL,
									      .name = "[kernel]" }
					      : mark == 'j' ? (struct image){ .kind = IMAGE_JIT,
									      .name = "[jit]" }
							    : (struct image){ .kind = IMAGE_NONE });
	frame.function = import_function(
		folded->import, (struct function){ .image_id = frame.image,
						   .flags = frame.is_inlined ? FUNCTION_INLINED : 0,
						   .name = name });
	vec_push(&folded->frames, frame);
}

static void add_stack(struct folded *folded, char *line, struct count count)
{
	struct import *import = folded->import;
	uint64_t *first = count.is_doubtful ? &folded->doubtful_line
			  : count.has_point ? &folded->fraction_line
					    : &folded->whole_line;

	*first = *first ?: import->lines.number;
	import->used_lines++;
	folded->frames.count = 0;
	for (char *name; (name = strsep(&line, ";"));)
		if (*(name = text_trim(name)))
			add_frame(folded, name);
	if (!folded->frames.count || !count.value)
		return;

	uint32_t stack = import_stack(import, &folded->frames);
	vec_extend(&folded->counts, (size_t)stack + 1);
	folded->counts.items[stack] += count.value;
	while (count.has_point && count.value % folded->step)
		folded->step /= 10;
	if (folded->counts.items[stack] / PRECISION > UINT64_MAX)
		input_refuse(&import->input, SUMS_TOO_LARGE);
}

/* Such as "Build 1234", above real stacks. A lone frame with spaces is a C++ function, or a thread.
 */
static bool may_be_title(const struct import *import, const char *text)
{
	bool has_stacks = false;

	if (strstr(text, ", ") && !strpbrk(text, ";(<["))
		return true;
	if (import->used_lines || !strchr(text, ' '))
		return false;
	if (text_starts_with(text, "$ ") || strstr(text, "$ ") || strstr(text, "# "))
		return true;
	for (size_t i = import->lines.next_ahead; i < import->lines.ahead.count; i++) {
		const char *later = import->lines.ahead.items[i];

		if (text_starts_with(later, text) && later[strlen(text)] == ';')
			return false;
		has_stacks |= strchr(later, ';') != NULL;
	}
	return has_stacks && !strpbrk(text, ";(");
}

static void add_line(struct folded *folded, char *line)
{
	struct import *import = folded->import;
	struct count count, old;
	const char *cause = cut_count(line, &count);

	if (!cause && folded->has_two_counts && cut_count(line, &old))
		cause = "it has one count, where the lines before it have two";
	if (cause) {
		if (import->used_lines || strchr(line, ';'))
			import_stray_line(import, cause);
	} else if (may_be_title(import, line = text_trim(line))) {
		import_stray_line(
			import,
			"it looks like a title, a prompt or a signature rather than a stack");
	} else {
		add_stack(folded, line, count);
	}
}

static bool emit_samples(struct folded *folded, struct error *error)
{
	struct import *import = folded->import;
	uint32_t task = emit_task(&import->emitter, UNKNOWN_THREAD);

	if (folded->doubtful_line && folded->whole_line && !folded->fraction_line)
		return error_set(
			error,
			"%s, line %" PRIu64 ": the point in its count may mark thousands or "
			"decimals; write the counts without it, or with two or four decimals",
			import->input.name, folded->doubtful_line);
	for (uint32_t stack = 0; stack < folded->counts.count; stack++) {
		fine_count count = folded->counts.items[stack] / folded->step;

		if (count > UINT64_MAX)
			input_refuse(&import->input, SUMS_TOO_LARGE);
		if (count)
			emit(&import->emitter,
			     (struct event){ EVENT_SAMPLE, 1,
					     .sample = { task, stack, (uint64_t)count,
							 (uint64_t)count - 1 } });
	}
	if (folded->step != PRECISION)
		import_note(import,
			    "%s has counts with fractions, so all are multiplied by %s to make "
			    "them whole",
			    import->input.name, units_count(PRECISION / folded->step).text);
	if (folded->has_two_counts)
		import_note(import,
			    "%s has two counts on each line, as a diff does; only the second is "
			    "shown. To compare, give two files to functop diff",
			    import->input.name);
	return true;
}

static bool read_text(struct import *import, struct error *error)
{
	struct folded folded = { import, .has_two_counts = survey_two_counts(&import->lines),
				 .step = PRECISION };

	import_announce(import, (struct status){ SOURCE_SAMPLING, STATE_RUNNING, STATUS_NO_PERIODS,
						 .summary = "folded stacks", .event = "folded" });
	for (char *line; (line = lines_next(&import->lines));)
		if (!is_comment(line))
			add_line(&folded, line);

	bool is_clear = emit_samples(&folded, error);
	vec_free(&folded.frames);
	vec_free(&folded.counts);
	return is_clear;
}

const struct importer folded_importer = { "folded stacks", .recognises_line = recognises_line,
					  .read = read_text,
					  .if_empty = "stack with a count above 0" };
