#include "format/import/importers.h"

#include "base/clock.h"

#include <sys/stat.h>

extern const struct importer recording_importer, perf_data_importer, pprof_importer,
	ftrace_importer, perf_script_importer, folded_importer, proc_profile_importer;

/* Of those that fit a file or a line, the first counts. */
static const struct importer *const importers[] = { &recording_importer,   &perf_data_importer,
						    &pprof_importer,	   &ftrace_importer,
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

struct survey {
	size_t votes[ARRAY_SIZE(importers)][LINE_FITS + 1];
	size_t sure, loose;		    /* the rows with most such votes */
	size_t others, first_other, titles; /* the last are the others before any data */
	bool says_tracer;
};

/* For the first importer that it fits best. Returns whether it fits any. */
static bool vote(struct survey *survey, const char *line)
{
	enum line_fit best = LINE_FITS_NOT;
	size_t best_row = 0;

	for (size_t row = 0; row < ARRAY_SIZE(importers) && best != LINE_FITS; row++) {
		char *copy = importers[row]->recognises_line ? xstrdup(line) : NULL;
		enum line_fit fit = copy ? importers[row]->recognises_line(copy) : LINE_FITS_NOT;

		if (fit > best) {
			best = fit;
			best_row = row;
		}
		free(copy);
	}

	size_t *leader = best == LINE_FITS ? &survey->sure : &survey->loose;
	if (best && ++survey->votes[best_row][best] > survey->votes[*leader][best])
		*leader = best_row;
	return best;
}

/* Returns false if the votes are for none. */
static bool find_winner(const struct survey *survey, const struct importer **winner)
{
	enum {
		LOOSE_VOTES_PER_SURE = 10,
		TITLE_LINES = 3
	};
	size_t sure = survey->votes[survey->sure][LINE_FITS],
	       loose = survey->votes[survey->loose][LINE_FITS_LOOSELY];
	bool is_sure = sure && sure * LOOSE_VOTES_PER_SURE >= loose;

	*winner = importers[is_sure ? survey->sure : survey->loose];
	if (is_sure || !loose)
		return is_sure;
	if (survey->says_tracer)
		return *winner == &ftrace_importer;
	/* Any prose has lines that end in a number. A few others may be a prompt or a title. */
	return survey->others <= loose + MIN(survey->titles, TITLE_LINES);
}

static bool has_seen_enough(const struct survey *survey, struct import *import)
{
	size_t sure = survey->votes[survey->sure][LINE_FITS];

	return MAX(sure, survey->votes[survey->loose][LINE_FITS_LOOSELY]) >= SURVEYED_DATA ||
	       import->lines.ahead.count >= SURVEYED_LINES ||
	       import->input.offset >= SURVEYED_BYTES || (sure && lines_would_wait(&import->lines));
}

static bool survey_text(struct import *import, struct error *error)
{
	struct lines *lines = &import->lines;
	struct survey survey = { 0 };

	for (const char *line;
	     !has_seen_enough(&survey, import) && (line = lines_look_ahead(lines));) {
		if (!vote(&survey, line) && *line && *line != '#' && !survey.others++)
			survey.first_other = lines->ahead.count;
		if (!survey.votes[survey.loose][LINE_FITS_LOOSELY])
			survey.titles = survey.others;
		survey.says_tracer |= text_starts_with(line, "# tracer: ");
	}
	if (find_winner(&survey, &import->importer))
		return true;
	if (import->input.problem)
		return input_fail(&import->input, error);
	if (survey.says_tracer && survey.first_other)
		return error_set(error,
				 "%s, line %zu: neither this nor any later line is a call as the "
				 "function or function_graph tracer prints it",
				 import->input.name, survey.first_other);
	if (survey.says_tracer)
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

/* Files that people will try, and what to do with them. */
static bool check_not_foreign(struct input *input, struct error *error)
{
	static const char *const go_texts[] = { "heap profile: ", "--- contention", "--- mutex",
						"goroutine profile: ", "threadcreate profile: " };
	const char *name = input->name, *file = input->is_stream ? "FILE" : name;
	struct cursor start = input_peek(input, 0);

	if (input_starts_with(input, "\x17\x08\x44trac"))
		return error_set(error,
				 "%s is a trace.dat file; convert it with: trace-cmd report -i %s "
				 "> trace.txt",
				 name, file);
	if (input_starts_with(input, "\177ELF"))
		return error_set(
			error, "%s is a program, not a profile; to profile it, run: functop -- %s",
			name, name);
	for (size_t i = 0; i < ARRAY_SIZE(go_texts); i++)
		if (cursor_left(&start) >= strlen(go_texts[i]) &&
		    !memcmp(start.at, go_texts[i], strlen(go_texts[i])))
			return error_set(
				error,
				"%s is a profile in pprof's text form; fetch it without ?debug=1, "
				"or convert it with: pprof -proto PROGRAM %s",
				name, file);
	return true;
}

static bool recognise(struct import *import, struct error *error)
{
	struct input *input = &import->input;
	const char *name = input->name;
	struct stat status;

	if (!fstat(input->fd, &status) && S_ISDIR(status.st_mode))
		return error_set(
			error,
			"%s is a folder, not a file; if perf record has made it, convert it "
			"with: perf inject -i %s -o one.data",
			name, name);
	input_detect_encoding(input);

	/* Peeking at no more than this again leaves it valid. */
	struct cursor start = input_peek(input, START_SIZE);
	if (!cursor_left(&start) || input->is_refused)
		return input->problem ? input_fail(input, error)
				      : error_set(error, "%s is empty", name);
	for (size_t i = 0; i < ARRAY_SIZE(importers); i++) {
		import->importer = importers[i];
		if (importers[i]->recognises && importers[i]->recognises(start))
			return true;
	}
	if (!check_not_foreign(input, error))
		return false;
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
