#include "format/import/import.h"

#include "base/clock.h"
#include "base/units.h"
#include "format/import/import_gauge.h"
#include "model/catalog.h"
#include "model/event_name.h"
#include "symbols/demangle.h"

#include <ctype.h>
#include <inttypes.h>

void import_close(struct import *import)
{
	emitter_free(&import->emitter);
	map_free(&import->locations);
	map_free(&import->mangled);
	file_events_free(&import->events);
	text_list_free(&import->notes);
	lines_free(&import->lines);
	input_close(&import->input);
}

static void tick(struct import *import, uint64_t time)
{
	emit(&import->emitter, (struct event){ EVENT_TICK, .time = time });
}

static void finish_text(struct import *import)
{
	const char *name = import->input.name;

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

static bool check_events(struct import *import, struct error *error)
{
	char *note = file_events_note(&import->events, import->input.name);

	if (note)
		vec_push(&import->notes, note);
	return file_events_check(&import->events, import->input.name, error);
}

/* An empty report would look like a program that has done nothing. */
static bool check_counts(const struct import *import, const struct import_gauge *gauge,
			 struct error *error)
{
	if (!import->importer->if_empty || gauge->events[EVENT_SAMPLE] ||
	    gauge->events[EVENT_PATH_TIMING] || gauge->events[EVENT_FUNCTION_CALLS])
		return true;

	char *notes = text_list_join(&import->notes, "; ");
	error_format(error, false, "%s has no %s%s%s", import->input.name,
		     import->importer->if_empty, *notes ? "; " : "", notes);
	free(notes);
	return false;
}

bool import_run(struct import *import, event_handler *handle, void *context, struct error *error)
{
	struct import_gauge gauge = { &import->input, FILE_LIMITS, .handle = handle,
				      .context = context };

	*error = (struct error){ 0 };
	import->emitter = (struct emitter){ .handle = import_gauge_pass, .context = &gauge };

	bool has_run = import->importer->read(import, error);
	if (import->now)
		tick(import, import->now);
	if (import->importer->recognises_line)
		finish_text(import);
	has_run = has_run && check_events(import, error) && check_counts(import, &gauge, error);
	import_gauge_free(&gauge);
	if (has_run && !import->input.is_refused)
		return true;
	text_list_free(&import->notes);
	return import->input.is_refused && input_fail(&import->input, error);
}

void import_note(struct import *import, const char *format, ...)
{
	char *text = FORMATTED(format);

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

uint32_t import_stack(struct import *import, const named_frame_vec *frames)
{
	size_t next = frames->count < MAX_STACK_DEPTH ? 0 : frames->count - MAX_STACK_DEPTH + 1;
	uint32_t stack = next ? emit_truncated_root(&import->emitter) : 0;

	while (next < frames->count) {
		const struct named_frame *real = &frames->items[next];
		uint64_t functions[MAX_INLINE_DEPTH], lines[MAX_INLINE_DEPTH], key = real->offset;
		size_t count = 0, line_count = 0;

		do {
			const struct named_frame *frame = &frames->items[next++];

			functions[count] = frame->function;
			lines[count++] = frame->line;
			line_count = frame->line ? count : line_count;
			key = hash_mix(key, pair_key(frame->line, frame->function));
		} while (next < frames->count && frames->items[next].is_inlined &&
			 count < ARRAY_SIZE(functions) - 1);
		/* As a frame of its own, the next would take the real function's self time. */
		if (next < frames->count && frames->items[next].is_inlined) {
			functions[count] = emit_truncated_inlines(&import->emitter, real->image);
			key = hash_mix(key, functions[count++]);
		}
		while (next < frames->count && frames->items[next].is_inlined)
			next++;

		struct map_entry *known = map_insert(&import->locations, key);
		if (!known->value)
			known->value = emit_location(&import->emitter,
						     (struct location){ 0,
									real->image,
									real->offset,
									{ functions, count },
									{ lines, line_count } });
		stack = emit_stack(&import->emitter, stack, (uint32_t)known->value);
	}
	return stack;
}

uint32_t import_function(struct import *import, struct function function)
{
	if (function.name[0] != '_' || (function.name[1] != 'Z' && function.name[1] != 'R'))
		return emit_function(&import->emitter, function);

	/* It takes microseconds, and a name comes again in many stacks. */
	struct map_entry *known = map_insert(
		&import->mangled,
		hash_text(hash_text(pair_key(function.image_id, function.flags), function.name),
			  function.file ?: ""));
	if (!known->value) {
		char *name = demangle(function.name);

		function.name = name;
		known->value = emit_function(&import->emitter, function);
		free(name);
	}
	return (uint32_t)known->value;
}

void import_announce_event(struct import *import, const char *tool, struct status status)
{
	const char *event = file_events_shown(&import->events)->name;
	char *name = xstrndup(event, event_name_length(event));
	char *summary = xasprintf("%s%s%s", name, *name ? " from " : "", tool);

	status.source = SOURCE_SAMPLING;
	status.state = STATE_RUNNING;
	status.summary = summary;
	status.event = status.event ?: *name ? name : "perf";
	import_announce(import, status);
	free(summary);
	free(name);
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
