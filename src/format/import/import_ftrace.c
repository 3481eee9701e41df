/* The text of the function and function_graph tracers, from the kernel or from trace-cmd. */
#include "base/units.h"
#include "format/import/ftrace_line.h"
#include "format/import/import.h"
#include "format/import/import_gauge.h"
#include "format/import/text_calls.h"
#include "model/trace_totals.h"

#include <inttypes.h>

#define UNKNOWN_TASK UINT32_MAX

struct ftrace {
	struct import *import;
	struct emitter output; /* where the import's events went before we came between */
	bool is_flat, has_durations, has_columns;
	uint64_t all_durations;
	struct text_calls calls;
	struct trace_totals totals;
	struct map threads, comms;
	struct map running; /* by CPU: its task as of the last banner, for lines that name none */
	uint64_t reported_drops, first_drop;
};

static enum line_fit recognises_line(char *text)
{
	struct ftrace_line line = ftrace_line_parse(text);

	if (line.kind == FTRACE_HIT || (line.kind == FTRACE_OTHER_EVENT && line.has_task))
		return LINE_FITS;
	/* A brace alone could be anything. */
	if (line.kind < FTRACE_HIT ||
	    (line.kind == FTRACE_EXIT && !line.has_duration && !line.has_cpu))
		return LINE_FITS_NOT;
	return ftrace_line_has_columns(&line) ? LINE_FITS : LINE_FITS_LOOSELY;
}

static bool is_of_graph(const struct ftrace_line *line)
{
	return line->kind >= FTRACE_ENTRY;
}

/* Whether a line is indented as the braces say, given the one before it. */
static bool is_in_step(const struct ftrace_line *before, const struct ftrace_line *line)
{
	return line->record.depth ==
	       before->record.depth + (before->kind == FTRACE_ENTRY) - (line->kind == FTRACE_EXIT);
}

/* Which tracer it is, and whether what can be missing is. */
static void survey(struct ftrace *ftrace)
{
	size_t counts[FTRACE_EXIT + 1] = { 0 }, indented = 0, flat = 0, named_exits = 0, pairs = 0,
				    out_of_step = 0;
	struct ftrace_line previous = { 0 };

	vec_foreach(text, &ftrace->import->lines.ahead) {
		char *copy = xstrdup(*text);
		struct ftrace_line line = ftrace_line_parse(copy);

		counts[line.kind]++;
		named_exits += line.kind == FTRACE_EXIT && *line.names.function;
		ftrace->has_durations |= line.has_duration;
		ftrace->has_columns |=
			ftrace_line_has_columns(&line) && line.kind != FTRACE_UNKNOWN;
		if (is_of_graph(&previous) && is_of_graph(&line) &&
		    line.record.cpu == previous.record.cpu &&
		    line.record.tid == previous.record.tid) {
			pairs++;
			out_of_step += !is_in_step(&previous, &line);
			if (previous.kind == FTRACE_ENTRY && line.kind != FTRACE_EXIT)
				++*(is_in_step(&previous, &line) ? &indented : &flat);
		}
		previous = line.kind >= FTRACE_SWITCH ? line : previous;
		free(copy);
	}
	ftrace->is_flat = counts[FTRACE_HIT] >
			  counts[FTRACE_ENTRY] + counts[FTRACE_LEAF] + counts[FTRACE_EXIT];
	ftrace->calls.has_only_exits = !counts[FTRACE_ENTRY] && !counts[FTRACE_LEAF] && named_exits;
	/* Tabs of another width than ours leave some of it right. Interrupts put a few lines off.
	 */
	ftrace->calls.lacks_indentation =
		flat > indented || (ftrace->import->lines.has_tabs &&
				    !ftrace->calls.has_only_exits && 20 * out_of_step > pairs);
}

static bool forward_event(void *context, const struct event *original)
{
	const struct ftrace *ftrace = context;
	uint32_t flags = ftrace->import->now ? 0 : COUNT_UNTIMED;
	struct event event = *original;

	if (event.kind == EVENT_KEPT_CALL) {
		struct numbers *steps = &event.kept_call.steps;

		if (steps->items[STEP_FUNCTION] == ftrace->calls.unknown_root)
			return true;
		/* The sums have all of its steps. */
		if (steps->count > (size_t)MOST_CALL_STEPS * STEP_FIELDS) {
			steps->count = (size_t)MOST_CALL_STEPS * STEP_FIELDS;
			event.kept_call.flags |= COUNT_PARTIAL;
		}
		event.time = MAX(event.time, 1);
	}
	if (event.kind == EVENT_PATH_TIMING)
		event.path_timing.flags |= flags;
	if (event.kind == EVENT_FUNCTION_CALLS)
		event.function_calls.flags |= flags;
	emit(&ftrace->output, event);
	return true;
}

static void add_call(void *context, const struct traced_call *call)
{
	struct ftrace *ftrace = context;

	trace_totals_add_call(&ftrace->totals, call, HOOKED_ALL, &(struct map){ 0 });
}

static const char *thread_name(void *context, uint32_t tid)
{
	const struct ftrace *ftrace = context;

	return map_pointer(&ftrace->comms, tid) ?: "<...>";
}

static void name_thread(struct ftrace *ftrace, uint32_t tid, const char *comm)
{
	struct map_entry *known = map_insert(&ftrace->comms, tid);

	if (!known->pointer || strcmp(known->pointer, comm) != 0) {
		free(known->pointer);
		known->pointer = xstrdup(comm);
	}
}

static uint32_t define(struct ftrace *ftrace, struct image image, struct function function)
{
	function.image_id = emit_image(&ftrace->import->emitter, image);
	return emit_function(&ftrace->import->emitter, function);
}

static uint32_t function_named(struct ftrace *ftrace, const char *module, const char *name)
{
	char image[80];

	snprintf(image, sizeof(image), "[%s]", *module ? module : "kernel");
	return define(ftrace, (struct image){ .kind = IMAGE_KERNEL, .name = image },
		      (struct function){ .name = name });
}

static uint32_t marker_named(struct ftrace *ftrace, const char *name, const char *note)
{
	return define(ftrace, (struct image){ .kind = IMAGE_NONE },
		      (struct function){ .flags = FUNCTION_MARKER, .name = name, .note = note });
}

/* Each CPU has its own idle task, and its own task that no line has named yet. */
static struct text_thread *thread_of(struct ftrace *ftrace, uint32_t tid, uint32_t cpu)
{
	struct map_entry *entry = map_insert(
		&ftrace->threads, pair_key(tid && tid != UNKNOWN_TASK ? 0 : cpu + 1, tid));

	if (!entry->pointer) {
		entry->pointer = NEW(struct text_thread);
		((struct text_thread *)entry->pointer)->tid = tid == UNKNOWN_TASK ? 0 : tid;
	}
	return entry->pointer;
}

/* A CPU's first banner also tells whose the lines before it were. */
static void switch_task(struct ftrace *ftrace, const struct ftrace_line *line)
{
	uint32_t cpu = line->record.cpu;

	if (!map_find(&ftrace->running, cpu)) {
		struct text_thread *unknown = thread_of(ftrace, UNKNOWN_TASK, cpu),
				   *known = thread_of(ftrace, line->previous_tid, cpu);

		if (unknown->steps.count || unknown->is_broken) {
			text_calls_abandon(&ftrace->calls, known);
			*known = *unknown;
			known->tid = line->previous_tid;
			*unknown = (struct text_thread){ 0 };
		}
	}
	name_thread(ftrace, line->previous_tid, line->previous_comm);
	name_thread(ftrace, line->record.tid, line->comm);
	map_insert(&ftrace->running, cpu)->value = line->record.tid;
}

static bool may_be_interrupt(const char *name)
{
	return strcasestr(name, "irq") || strstr(name, "sysvec") || strstr(name, "interrupt") ||
	       strstr(name, "IPI");
}

static void add_graph_line(struct ftrace *ftrace, const struct ftrace_line *line,
			   struct trace_record *record)
{
	const struct map_entry *running = map_find(&ftrace->running, record->cpu);
	struct text_thread *thread = thread_of(ftrace,
					       line->has_task ? record->tid
					       : running      ? (uint32_t)running->value
							      : UNKNOWN_TASK,
					       record->cpu);

	record->is_interrupt_edge = may_be_interrupt(line->names.function);
	record->is_paired = line->kind == FTRACE_LEAF && line->has_cpu;
	if (line->kind != FTRACE_EXIT)
		text_calls_enter(&ftrace->calls, thread, record);
	if (line->kind != FTRACE_ENTRY)
		text_calls_exit(&ftrace->calls, thread, record);
}

static void add_hit(struct ftrace *ftrace, const struct ftrace_line *line,
		    struct trace_record *record)
{
	record->caller = *line->names.caller
				 ? function_named(ftrace, "", line->names.caller)
				 : marker_named(ftrace, "[unknown]",
						"the trace does not name callers; use the option "
						"print-parent, or trace-cmd report -O parent");
	trace_totals_add_hit(&ftrace->totals, record);
	if (line->repeats > 1)
		emit(&ftrace->import->emitter,
		     (struct event){ EVENT_FUNCTION_CALLS, MAX(ftrace->import->now, 1),
				     .function_calls = { record->function, record->caller,
							 .calls = line->repeats - 1 } });
}

static void abandon_all(struct ftrace *ftrace)
{
	map_foreach(entry, &ftrace->threads)
		text_calls_abandon(&ftrace->calls, entry->pointer);
}

static void flush(struct ftrace *ftrace, uint64_t time)
{
	trace_totals_flush(&ftrace->totals, MAX(time, 1), 1);
	emit_loss(&ftrace->import->emitter, MAX(time, 1), LOSS_CALLS,
		  ftrace->calls.dropped - ftrace->reported_drops);
	ftrace->reported_drops = ftrace->calls.dropped;
}

static void add_data(struct ftrace *ftrace, const struct ftrace_line *line)
{
	struct import *import = ftrace->import;
	struct trace_record record = line->record;

	import->used_lines++;
	if (__builtin_add_overflow(ftrace->all_durations, record.duration, &ftrace->all_durations))
		input_refuse(&import->input, SUMS_TOO_LARGE);
	if (line->has_time)
		import_advance(import, record.time);
	if (import->now > import->next_tick) {
		flush(ftrace, import->next_tick);
		import_tick_seconds(import);
	}
	if (line->has_task)
		name_thread(ftrace, record.tid, line->comm);
	if (*line->names.function)
		record.function =
			function_named(ftrace, line->kind == FTRACE_HIT ? line->names.module : "",
				       line->names.function);
	(ftrace->is_flat ? add_hit : add_graph_line)(ftrace, line, &record);
}

static void announce(struct ftrace *ftrace, uint32_t flags)
{
	import_announce(ftrace->import,
			(struct status){ SOURCE_TRACING, STATE_RUNNING,
					 flags | (ftrace->is_flat ? STATUS_FLAT : 0),
					 .summary = "ftrace text" });
}

static void add_line(struct ftrace *ftrace, char *text)
{
	struct import *import = ftrace->import;
	/* Above the data, a line may be a title or a prompt; but not one that ends like a call. */
	bool is_expected = import->used_lines ||
			   (strstr(text, " | ") && strchr(";{}", text[strlen(text) - 1])) ||
			   (strstr(text, " us ") && strchr(text, '|')) || strstr(text, " <-");
	struct ftrace_line line = ftrace_line_parse(text);

	if (is_of_graph(&line) && ftrace->has_columns && !ftrace_line_has_columns(&line))
		line.kind = FTRACE_UNKNOWN;
	if (line.kind == FTRACE_UNKNOWN && is_expected) {
		import_stray_line(import, "it is not ftrace output; was it wrapped or cut?");
	} else if (line.kind == FTRACE_LOST) {
		/* Any thread may have visited the CPU that lost them. The count is at least one. */
		abandon_all(ftrace);
		announce(ftrace, STATUS_LOSSY);
		emit_loss(&import->emitter, MAX(import->now, 1), LOSS_TRACE_EVENTS,
			  MAX(line.record.lost, 1));
	} else if (line.kind == FTRACE_SWITCH) {
		switch_task(ftrace, &line);
	} else if (line.kind >= FTRACE_HIT && ftrace->is_flat == (line.kind == FTRACE_HIT)) {
		add_data(ftrace, &line);
	} else if (line.kind == FTRACE_OTHER_EVENT || line.kind >= FTRACE_HIT) {
		import->other_events++;
	}
	if (ftrace->calls.dropped && !ftrace->first_drop)
		ftrace->first_drop = import->lines.number;
}

static void tell_of_gaps(struct ftrace *ftrace)
{
	struct import *import = ftrace->import;
	uint64_t dropped = ftrace->calls.dropped;

	if (dropped)
		import_note(
			import,
			"%s, line %" PRIu64
			": %s, so it is left out%s%s%s; whole calls inside are under [truncated]",
			import->input.name, ftrace->first_drop ?: import->lines.number - 1,
			ftrace->first_drop ? "the start or the end of a call is missing"
					   : "the trace ends in the middle of a call",
			dropped > 1 ? ", with " : "",
			dropped > 1 ? units_count(dropped - 1).text : "",
			dropped > 1 ? " more" : "");
	if (ftrace->calls.was_too_deep)
		import_note(
			import,
			"%s has calls over %d levels deep, which count as their callers' own time",
			import->input.name, DEEPEST_TEXT_CALL);
	if (!ftrace->is_flat && !ftrace->has_durations)
		import_note(import,
			    "%s has no durations, so only its counts mean anything; trace with the "
			    "option funcgraph-duration",
			    import->input.name);
	if (ftrace->calls.lacks_indentation)
		import_note(
			import,
			"%s has lost its indentation, so calls are nested by their braces alone",
			import->input.name);
}

static bool read_text(struct import *import, UNUSED struct error *error)
{
	struct ftrace *ftrace = NEW(struct ftrace);

	ftrace->import = import;
	ftrace->output = import->emitter;
	import->emitter.handle = forward_event;
	import->emitter.context = ftrace->calls.context = ftrace->totals.context = ftrace;
	ftrace->calls.handle = add_call;
	ftrace->totals.emitter = &import->emitter;
	ftrace->totals.thread_name = thread_name;
	ftrace->totals.origin = &import->origin;
	survey(ftrace);
	announce(ftrace, 0);
	ftrace->calls.unknown_root = marker_named(ftrace, "[truncated]",
						  "these calls are whole, but the start or the end "
						  "of their callers is not in the trace");

	for (char *text; (text = lines_next(&import->lines));) {
		add_line(ftrace, text);
		if (import->lines.next_ahead == import->lines.ahead.count &&
		    lines_would_wait(&import->lines))
			flush(ftrace, import->now);
	}
	abandon_all(ftrace);
	flush(ftrace, import->now);
	tell_of_gaps(ftrace);

	import->emitter.handle = ftrace->output.handle;
	import->emitter.context = ftrace->output.context;
	trace_totals_clear(&ftrace->totals);
	vec_free(&ftrace->calls.call.steps);
	map_free_pointers(&ftrace->threads);
	map_free_pointers(&ftrace->comms);
	map_free(&ftrace->running);
	free(ftrace);
	return true;
}

const struct importer ftrace_importer = {
	"ftrace or trace-cmd text", .recognises_line = recognises_line, .read = read_text,
	.if_empty = "whole call of the function or function_graph tracer", .can_be_followed = true
};
