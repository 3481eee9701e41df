#include "format/import/importers.h"

#include "base/clock.h"

extern const struct importer recording_importer, ftrace_importer, perf_script_importer,
	folded_importer, proc_profile_importer;

/* Of those that fit a file or a line, the first counts. */
static const struct importer *const importers[] = { &recording_importer, &ftrace_importer,
						    &perf_script_importer, &folded_importer,
						    &proc_profile_importer };

enum {
	START_SIZE = 8, /* the least that `recognises` sees, unless the file is shorter */
	/* A file is judged by this many lines of data, which must come within so many lines. */
	SURVEYED_DATA = 500,
	SURVEYED_LINES = 20000,
	SURVEYED_BYTES = 8 << 20,
};

static bool fail_as_unknown(const struct input *input, const char *why, struct error *error)
{
	text_list names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(importers); i++)
		text_list_add(&names, importers[i]->name);

	char *known = text_list_phrase(&names, " or ");
	error_format(error, false, "%s is not %s%s", input->name, known, why);
	free(known);
	return false;
}

/* The row of the table, or its size. */
static size_t recognise_line(const char *line)
{
	size_t row = 0;

	for (bool fits = false; !fits && row < ARRAY_SIZE(importers); row += !fits) {
		char *copy = xstrdup(line);

		fits = importers[row]->recognises_line && importers[row]->recognises_line(copy);
		free(copy);
	}
	return row;
}

/* Each line votes. */
static bool survey_text(struct import *import, struct error *error)
{
	size_t votes[ARRAY_SIZE(importers)] = { 0 }, best = 0, others = 0, first_other = 0;
	struct lines *lines = &import->lines;
	bool says_tracer = false;

	for (const char *line;
	     votes[best] < SURVEYED_DATA && lines->ahead.count < SURVEYED_LINES &&
	     import->input.offset < SURVEYED_BYTES &&
	     !(votes[best] && !importers[best]->is_loose && lines_would_wait(lines)) &&
	     (line = lines_look_ahead(lines));) {
		size_t row = recognise_line(line);

		if (row == ARRAY_SIZE(importers))
			others += *line && *line != '#';
		else if (++votes[row] > votes[best])
			best = row;
		if (!first_other && others)
			first_other = lines->ahead.count;
		says_tracer |= text_starts_with(line, "# tracer: ");
	}
	import->importer = importers[best];
	/* Any prose has lines that end in a number. A few others may be a prompt or a title. */
	if (votes[best] &&
	    (!importers[best]->is_loose || (!says_tracer && others <= votes[best] + 3)))
		return true;
	if (import->input.problem)
		return input_fail(&import->input, error);
	if (says_tracer && first_other)
		return error_set(error,
				 "%s, line %zu: neither this nor any later line is a call as the "
				 "function or function_graph tracer prints it",
				 import->input.name, first_other);
	if (says_tracer)
		return error_set(error,
				 "%s is a trace with no function calls in it; use the function or "
				 "function_graph tracer",
				 import->input.name);
	return fail_as_unknown(&import->input,
			       lines->ahead.count == SURVEYED_LINES ||
					       import->input.offset >= SURVEYED_BYTES
				       ? ": no line near its start looks like one of them"
				       : ": no line looks like one of them",
			       error);
}

static bool recognise(struct import *import, struct error *error)
{
	struct input *input = &import->input;
	const char *name = input->name;

	input_detect_encoding(input);

	/* Peeking at no more than this again leaves it valid. */
	struct cursor start = input_peek(input, START_SIZE);
	if (!cursor_left(&start))
		return input->problem ? input_fail(input, error)
				      : error_set(error, "%s is empty", name);
	for (size_t i = 0; i < ARRAY_SIZE(importers); i++) {
		import->importer = importers[i];
		if (importers[i]->recognises && importers[i]->recognises(start))
			return true;
	}
	if (input_starts_with(input, "PERFILE2") || input_starts_with(input, "2ELIFREP"))
		return error_set(
			error,
			"%s is a perf.data file; convert it with: perf script -i %s > perf.txt",
			name, input->is_stream ? "FILE" : name);
	if (input_starts_with(input, "\x17\x08\x44trac"))
		return error_set(error,
				 "%s is a trace.dat file; convert it with: trace-cmd report -i %s "
				 "> trace.txt",
				 name, input->is_stream ? "FILE" : name);
	if (input_starts_with(input, "\177ELF"))
		return error_set(
			error, "%s is a program, not a profile; to profile it, run: functop -- %s",
			name, name);
	return memchr(start.at, 0, MIN(cursor_left(&start), 64)) ? fail_as_unknown(input, "", error)
								 : survey_text(import, error);
}

bool import_open(struct import *import, const char *path, struct error *error)
{
	*import = (struct import){ .lines = { .input = &import->input }, .next_tick = SECOND };
	if (input_open(&import->input, path, error) && recognise(import, error))
		return true;
	import_close(import);
	return false;
}
