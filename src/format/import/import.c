#include "base/clock.h"
#include "base/units.h"
#include "format/import/import_gauge.h"
#include "format/import/importers.h"
#include "format/import/proc_profile_file.h"
#include "format/recording/recording.h"
#include "model/catalog.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	/* A file is judged by this many lines of data, which must come within so many lines. */
	SURVEYED_DATA = 500,
	SURVEYED_LINES = 20000,
	SURVEYED_BYTES = 8 << 20,
	MOST_INLINED = 64,
};

#define KNOWN_KINDS                                                                                \
	"a functop recording, ftrace or trace-cmd text, `perf script` output, folded stacks or a " \
	"copy of /proc/profile"

static const struct {
	bool (*recognises)(char *line);
	void (*run)(struct import *import);
} importers[] = {
	[FILE_FTRACE] = { ftrace_recognises, ftrace_import },
	[FILE_PERF_SCRIPT] = { perf_script_recognises, perf_script_import },
	[FILE_FOLDED] = { folded_recognises, folded_import },
};

static bool fail_to_read(const struct input *input, struct error *error)
{
	return error_set(error, "cannot read %s: %s", input->name, input->problem);
}

/* Each line votes for the first format that it fits. The loosest comes last. */
static bool survey_text(struct import *import, struct error *error)
{
	size_t votes[ARRAY_SIZE(importers)] = { 0 }, others = 0;
	struct lines *lines = &import->lines;
	bool says_tracer = false;
	size_t first_other = 0;

	import->kind = FILE_FTRACE;
	for (const char *line;
	     votes[import->kind] < SURVEYED_DATA && lines->ahead.count < SURVEYED_LINES &&
	     import->input.offset < SURVEYED_BYTES &&
	     !(votes[import->kind] && import->kind != FILE_FOLDED && lines_would_wait(lines)) &&
	     (line = lines_look_ahead(lines));) {
		enum file_kind kind = FILE_FTRACE;

		for (bool fits = false; !fits && kind <= FILE_FOLDED; kind += !fits) {
			char *copy = xstrdup(line);

			fits = importers[kind].recognises(copy);
			free(copy);
		}
		if (kind <= FILE_FOLDED && ++votes[kind] > votes[import->kind])
			import->kind = kind;
		others += kind > FILE_FOLDED && *line && *line != '#';
		if (!first_other && others)
			first_other = lines->ahead.count;
		says_tracer |= text_starts_with(line, "# tracer: ");
	}
	/* Any prose has lines that end in a number. A few others may be a prompt or a title. */
	if (votes[import->kind] &&
	    (import->kind != FILE_FOLDED || (!says_tracer && others <= votes[FILE_FOLDED] + 3)))
		return true;
	if (import->input.problem)
		return fail_to_read(&import->input, error);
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
	return error_set(error, "%s is not " KNOWN_KINDS ": no line%s looks like one of them",
			 import->input.name,
			 lines->ahead.count == SURVEYED_LINES ||
					 import->input.offset >= SURVEYED_BYTES
				 ? " near its start"
				 : "");
}

static bool recognise(struct import *import, struct error *error)
{
	struct input *input = &import->input;
	const char *name = input->name;

	input_unwrap(input);

	struct cursor start = input_peek(input, RECORDING_MAGIC_SIZE);
	if (!cursor_left(&start))
		return input->problem ? fail_to_read(input, error)
				      : error_set(error, "%s is empty", name);
	if (!memcmp(start.at, RECORDING_MAGIC, MIN(cursor_left(&start), RECORDING_MAGIC_SIZE))) {
		import->kind = FILE_RECORDING;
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
	start = input_peek(input, RECORDING_MAGIC_SIZE);
	if (tick_profile_recognises(start)) {
		import->kind = FILE_TICKS;
		return true;
	}
	return memchr(start.at, 0, MIN(cursor_left(&start), 64))
		       ? error_set(error, "%s is not " KNOWN_KINDS, name)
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

void import_close(struct import *import)
{
	emitter_free(&import->emitter);
	text_list_free(&import->notes);
	lines_free(&import->lines);
	input_close(&import->input);
}

static void run_text(struct import *import)
{
	const char *name = import->input.name;

	importers[import->kind].run(import);
	import_tick_now(import);
	if (import->other_events)
		import_note(import, "%s: %s other trace event%s passed over", name,
			    units_count(import->other_events).text,
			    import->other_events == 1 ? " was" : "s were");
	if (import->stray_lines == 1)
		import_note(import, "%s, line %" PRIu64 ": %s; the line is left out", name,
			    import->first_stray, import->stray_cause);
	else if (import->stray_lines)
		import_note(import, "%s, line %" PRIu64 ": %s; it and %s more are left out", name,
			    import->first_stray, import->stray_cause,
			    units_count(import->stray_lines - 1).text);
	if (import->input.problem)
		import_note(import,
			    "cannot read %s past line %" PRIu64
			    ": %s; only what came before is shown",
			    name, import->lines.number - 1, import->input.problem);
}

static bool run_ticks(struct import *import, struct error *error)
{
	struct tick_profile profile;

	if (!tick_profile_read(&profile, &import->input, import->map, error))
		return false;
	if (error->message[0])
		import_note(import, "%s", error->message);

	struct tick_source *source = tick_source_create(&import->emitter, import->map);
	import_announce(import, tick_source_status(source, &profile));
	tick_source_emit(source, 1, NULL, &profile);
	tick_source_destroy(source);
	vec_free(&profile.buckets);
	return true;
}

static bool run_any(struct import *import, struct error *error)
{
	if (import->kind == FILE_TICKS)
		return run_ticks(import, error);
	if (import->kind != FILE_RECORDING) {
		run_text(import);
		return true;
	}

	enum replay_result result = recording_replay(&import->input, import->emitter.handle,
						     import->emitter.context, error);
	if (result == REPLAY_PART)
		import_note(import, "%s", error->message);
	return result != REPLAY_FAILED;
}

bool import_run(struct import *import, event_handler *handle, void *context, struct error *error)
{
	struct import_gauge gauge = { &import->input, FILE_LIMITS, .handle = handle,
				      .context = context };

	*error = (struct error){ 0 };
	import->emitter = (struct emitter){ .handle = import_gauge_pass, .context = &gauge };

	bool has_run = run_any(import, error);
	import_gauge_free(&gauge);
	if (!import->input.is_refused)
		return has_run;
	text_list_free(&import->notes);
	return fail_to_read(&import->input, error);
}

void import_note(struct import *import, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	vec_push(&import->notes, text_sanitize(text));
	free(text);
}

void import_stray_line(struct import *import, const char *cause)
{
	if (import->stray_lines++)
		return;
	import->first_stray = import->lines.number;
	import->stray_cause = cause;
}

void import_announce(struct import *import, struct status status)
{
	emit_status(&import->emitter, 0,
		    (struct status){ SOURCE_SCOPE, STATE_RUNNING, STATUS_IMPORTED,
				     .summary = text_basename(import->input.name) });
	emit_status(&import->emitter, 0, status);
}

uint64_t import_advance(struct import *import, uint64_t time)
{
	if (!import->now)
		import->origin = time;
	time = time > import->origin ? time - import->origin : 1;
	import->now = MAX(import->now, time);
	return time;
}

static void tick(struct import *import, uint64_t time)
{
	emit(&import->emitter, (struct event){ EVENT_TICK, .time = time });
}

void import_tick_seconds(struct import *import)
{
	if (import->now <= import->next_tick)
		return;

	uint64_t last = (import->now - 1) / SECOND * SECOND;
	tick(import, import->next_tick);
	if (last > import->next_tick)
		tick(import, last);
	import->next_tick = last + SECOND;
}

void import_tick_now(struct import *import)
{
	if (import->now)
		tick(import, import->now);
}

uint32_t import_stack(struct import *import, struct map *locations, const named_frame_vec *frames)
{
	size_t next = frames->count < MAX_STACK_DEPTH ? 0 : frames->count - MAX_STACK_DEPTH + 1;
	uint32_t stack = next ? emit_truncated_root(&import->emitter) : 0;

	while (next < frames->count) {
		const struct named_frame *real = &frames->items[next];
		uint64_t functions[1 + MOST_INLINED], key = real->offset;
		size_t count = 0;

		do {
			functions[count] = frames->items[next++].function;
			key = hash_mix(key, functions[count++]);
		} while (next < frames->count && frames->items[next].is_inlined &&
			 count < ARRAY_SIZE(functions));

		struct map_entry *known = map_insert(locations, key);
		if (!known->value)
			known->value = emit_location(
				&import->emitter,
				(struct location){
					0, real->image, real->offset, { functions, count } });
		stack = emit_stack(&import->emitter, stack, (uint32_t)known->value);
	}
	return stack;
}

bool import_decimal(char **text, uint64_t unit, uint64_t *value)
{
	char *at = *text;

	for (*value = 0; isdigit((uint8_t)*at); at++) {
		if (*value > UINT64_MAX / 4 / 10 / unit)
			return false;
		*value = *value * 10 + (uint64_t)(*at - '0');
	}
	if (at == *text)
		return false;
	*value *= unit;
	if (*at == '.' && isdigit((uint8_t)at[1]))
		for (at++; isdigit((uint8_t)*at); at++)
			*value += (uint64_t)(*at - '0') * (unit /= 10);
	*text = at;
	return true;
}
