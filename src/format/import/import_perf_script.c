/* The text of `perf script`: a heading for each sample, and its frames from the leaf up. */
#include "base/units.h"
#include "format/import/import.h"
#include "format/import/perf_layout.h"
#include "format/import/perf_line.h"
#include "model/catalog.h"
#include "model/event_name.h"

#include <inttypes.h>

struct script {
	struct import *import;
	struct perf_layout layout;
	bool is_announced, lacks_periods, lacks_events, has_names;
	uint64_t clock, side_records;
	size_t gap;	     /* the blank lines since the last other one */
	bool follows_record; /* the last heading was no sample's */
	bool follows_frame;  /* the last other one was a frame, or its source line */
	char *plain_heading; /* a line that starts a sample if frames follow; or NULL */

	enum {
		BETWEEN_SAMPLES,
		PASSING_OVER,
		IN_HEADING, /* whose frame gives way to a chain */
		IN_CHAIN,
	} state;
	uint64_t time;
	struct sample sample;
	VEC(struct perf_frame) frames; /* leaf first; owns their strings */
	named_frame_vec named;
};

static enum line_fit recognises_line(char *line)
{
	size_t address_end = perf_line_address_end(line);
	char *copy = xstrdup(line);
	struct perf_heading heading = perf_line_heading(copy);
	struct perf_frame frame;
	bool is_sure = heading.record || heading.has_time ||
		       (heading.has_wide_frame && *heading.frame.name) ||
		       (heading.is_sure && ((heading.has_frame && *heading.frame.name) ||
					    heading.has_period || heading.pid));

	free(copy);
	if (*line == '#' && !heading.has_time)
		return LINE_FITS_NOT;
	if (is_sure || (address_end && perf_line_frame(line, &frame) &&
			(*frame.image == '/' || *frame.image == '[' ||
			 (frame.address > UINT32_MAX && *frame.name))))
		return LINE_FITS;
	return heading.is_padded || heading.has_wide_frame ? LINE_FITS_LOOSELY : LINE_FITS_NOT;
}

static uint32_t image_of(struct emitter *emitter, const struct perf_frame *frame)
{
	const char *path = frame->image, *name = text_basename(path);
	struct image image = { .kind = IMAGE_FILE, .name = name, .path = path };
	char module[80];

	if (text_starts_with(name, "[kernel") || text_starts_with(name, "vmlinux") ||
	    (frame->address >> 63 && !*path)) {
		image = (struct image){ .kind = IMAGE_KERNEL, .name = "[kernel]" };
	} else if (frame->address >> 63 && (strstr(name, ".ko") || *name == '[') &&
		   strcmp(name, "[vsyscall]") != 0) {
		snprintf(module, sizeof(module), "[%.*s]",
			 (int)strcspn(name + (*name == '['), ".]"), name + (*name == '['));
		image = (struct image){ .kind = IMAGE_KERNEL, .name = module };
	} else if (text_starts_with(name, "perf-") && text_ends_with(name, ".map")) {
		image = (struct image){ .kind = IMAGE_JIT, .name = "[jit]" };
	} else if (!*path || !strcmp(path, "inlined") || !strcmp(path, "[unknown]")) {
		image = (struct image){ .kind = IMAGE_NONE };
	}
	return emit_image(emitter, image);
}

static void name_function(struct script *script, const struct perf_frame *frame, uint32_t image,
			  const char *name, bool is_inlined)
{
	bool is_unnamed = !*name || !strcmp(name, "[unknown]");
	struct function function = {
		.image_id = image,
		.flags = is_inlined	     ? FUNCTION_INLINED
			 : is_unnamed	     ? FUNCTION_UNNAMED
			 : frame->has_offset ? FUNCTION_RELATIVE
					     : 0,
		.name = is_unnamed ? "[unknown]" : name,
		.note = is_unnamed ? "perf found no symbol for this code" : NULL,
	};

	script->has_names |= *name != '\0';
	vec_push(&script->named, { image, import_function(script->import, function), frame->offset,
				   .is_inlined = is_inlined });
}

/* perf also says "inlined" of a frame whose name in DWARF differs from its symbol's. */
static void name_frame(struct script *script, const struct perf_frame *frame)
{
	bool is_inlined = script->named.count && !strcmp(frame->image, "inlined") &&
			  frame[1].address == frame->address;
	uint32_t image = is_inlined ? vec_last(&script->named)->image
				    : image_of(&script->import->emitter, frame);
	char *name = (char *)frame->name;

	/* perf-map-agent joins the Java methods that are inlined into each other. */
	for (char *arrow; text_ends_with(frame->image, ".map") && (arrow = strstr(name, "->")) &&
			  arrow > name && arrow[2] && !strchr(name, ' ');
	     name = arrow + strlen("->")) {
		*arrow = '\0';
		name_function(script, frame, image, name, is_inlined);
		is_inlined = true;
	}
	name_function(script, frame, image, name, is_inlined);
}

static void drop_frames(struct script *script)
{
	vec_foreach(frame, &script->frames) {
		free((char *)frame->name);
		free((char *)frame->image);
	}
	script->frames.count = 0;
}

static void finish_sample(struct script *script)
{
	struct import *import = script->import;
	bool is_open = script->state >= IN_HEADING;

	script->state = BETWEEN_SAMPLES;
	if (!is_open)
		return;
	script->named.count = 0;
	for (size_t i = script->frames.count; i--;)
		name_frame(script, &script->frames.items[i]);
	drop_frames(script);
	script->sample.stack =
		script->named.count ? import_stack(import, &script->named)
				    : emit_marker_stack(&import->emitter, "[no stack]",
							"the file has no frames for these samples");
	emit(&import->emitter,
	     (struct event){ EVENT_SAMPLE, script->time, .sample = script->sample });
}

static void add_frame(struct script *script, struct perf_frame frame)
{
	/* So many make a truncated stack already. */
	if (script->frames.count == MAX_STACK_DEPTH)
		return;
	frame.name = xstrdup(frame.name);
	frame.image = xstrdup(frame.image);
	vec_push(&script->frames, frame);
}

static void announce(struct script *script, const struct perf_heading *heading)
{
	const char *event = heading->event;

	/* The periods of a clock are all the same, and those of most tracepoints are 1. */
	script->lacks_periods = !heading->has_period && !event_is_cpu_time(event) &&
				!memchr(event, ':', event_name_length(event));
	script->lacks_events = !*event;
	script->is_announced = true;
	import_announce_event(
		script->import, "perf script",
		(struct status){ .flags = heading->has_period ? 0 : STATUS_NO_PERIODS });
}

static void add_side_record(struct script *script, const char *record)
{
	const char *lost =
		text_starts_with(record, "LOST lost ") ? record + strlen("LOST lost ") : NULL;

	script->state = PASSING_OVER;
	script->side_records += !lost;
	if (lost)
		emit_loss(&script->import->emitter, MAX(script->import->now, 1), LOSS_SAMPLES,
			  strtoull(lost, NULL, 10));
}

static void start_sample(struct script *script, const struct perf_heading *heading)
{
	struct import *import = script->import;

	finish_sample(script);
	import->used_lines++;
	script->clock = heading->time + (script->layout.has_time_steps ? script->clock : 0);
	if ((script->follows_record = heading->record)) {
		add_side_record(script, heading->record);
		return;
	}

	size_t event = file_events_add(&import->events, heading->event);
	if (!event)
		input_refuse(&import->input, TOO_MANY_EVENTS);
	script->time = heading->has_time ? import_advance(import, script->clock) : 1;
	script->state = file_events_count(&import->events, event) ? IN_HEADING : PASSING_OVER;
	if (script->state == PASSING_OVER)
		return;
	if (!script->is_announced)
		announce(script, heading);
	import_tick_seconds(import);
	script->sample = (struct sample){
		.task = emit_task(&import->emitter,
				  *heading->comm || heading->pid
					  ? (struct task){ .pid = heading->pid,
							   .tid = heading->tid,
							   .comm = *heading->comm ? heading->comm
										  : "[unknown]",
							   .process_comm = *heading->comm
										   ? heading->comm
										   : "[unknown]" }
					  : UNKNOWN_THREAD),
		.weight = MAX(heading->period, 1),
	};
	if (heading->has_frame)
		add_frame(script, heading->frame);
}

/* Where the file has no headings that are sure, a sample starts with its first frame. */
static bool starts_sample(const struct script *script)
{
	const struct perf_layout *layout = &script->layout;
	bool awaits_frames =
		script->state == IN_HEADING && !script->frames.count && !script->plain_heading;

	return !layout->has_sure_headings && !awaits_frames &&
	       (script->plain_heading || layout->is_flat || script->gap > layout->spacing ||
		script->state == BETWEEN_SAMPLES || script->follows_record);
}

static void add_frame_line(struct script *script, char *line)
{
	struct perf_frame frame;

	perf_line_frame(line, &frame);
	if (starts_sample(script)) {
		struct perf_heading heading =
			perf_line_heading(script->plain_heading ?: (char[]){ "" });

		start_sample(script, &heading);
	}
	text_replace(&script->plain_heading, NULL);
	if (script->state == IN_HEADING) {
		drop_frames(script);
		script->state = IN_CHAIN;
	}
	if (script->state == IN_CHAIN)
		add_frame(script, frame);
	else if (script->state == BETWEEN_SAMPLES && (script->import->used_lines || *frame.image))
		import_stray_line(script->import,
				  "it is a frame of a sample whose first line is missing");
}

/* A source line takes over the mark of an inlined frame. */
static bool add_source_line(struct script *script, const char *line)
{
	if (!script->follows_frame || script->gap > script->layout.spacing ||
	    !perf_line_is_source(line))
		return false;
	if (strstr(line, " (inlined)") && script->frames.count)
		text_replace((char **)&vec_last(&script->frames)->image, "inlined");
	return true;
}

static void tell_of_stray(struct script *script)
{
	if (script->import->used_lines)
		import_stray_line(script->import,
				  "it is neither a sample nor a frame of perf script; "
				  "was it wrapped or cut?");
}

/* Returns whether the line ends in a frame. */
static bool add_other_line(struct script *script, char *line)
{
	char *copy = xstrdup(line);
	struct perf_heading heading = perf_line_heading(copy);
	bool is_comment = *line == '#' && !(heading.has_time && heading.pid);
	/* Any sentence may end in a colon, as an event does. */
	bool is_prose =
		!heading.record && !heading.has_time &&
		(script->layout.has_times || script->import->lines.number <= script->layout.titles);
	bool is_heading = !is_comment && !is_prose &&
			  (heading.is_sure || heading.has_wide_frame || heading.is_padded);

	if (heading.is_metric || perf_line_continues_record(line) ||
	    (script->follows_frame && script->gap <= script->layout.spacing &&
	     perf_line_is_trailer(line)) ||
	    *line == '|') {
		is_heading = false;
	} else if (is_heading &&
		   (heading.record || script->layout.has_sure_headings ? heading.is_sure : true)) {
		text_replace(&script->plain_heading, NULL);
		start_sample(script, &heading);
	} else if (!script->layout.has_sure_headings) {
		if (script->plain_heading)
			tell_of_stray(script);
		text_replace(&script->plain_heading, is_comment ? NULL : line);
	} else if (!is_comment && script->state != PASSING_OVER) {
		tell_of_stray(script);
		/* If it was meant as a heading, the frames below it are not those of the last
		 * sample. */
		if (*line != ' ')
			finish_sample(script);
	}
	free(copy);
	return is_heading && heading.has_frame;
}

static void add_line(struct script *script, char *line)
{
	if (!*line) {
		script->gap++;
		return;
	}
	if (perf_layout_is_frame(&script->layout, line)) {
		add_frame_line(script, line);
		script->follows_frame = true;
	} else if (!add_source_line(script, line)) {
		script->follows_frame = add_other_line(script, line);
	}
	script->gap = 0;
}

static void tell_of_gaps(const struct script *script)
{
	struct import *import = script->import;
	const char *name = import->input.name;

	if (script->is_announced && !script->has_names)
		import_note(
			import,
			"%s has no names of functions; add them with: perf script -F +ip,+sym,+dso",
			name);
	if (script->lacks_periods)
		import_note(import,
			    "%s has no periods, so all its samples count the same, whatever each "
			    "stands for; add them with: perf script -F +period,+event",
			    name);
	else if (script->lacks_events)
		import_note(import,
			    "%s does not name its events, so if perf recorded several they are "
			    "mixed; add them with: perf script -F +event",
			    name);
	if (script->side_records)
		import_note(import, "%s: %s record%s that %s passed over", name,
			    units_count(script->side_records).text,
			    units_plural(script->side_records),
			    script->side_records == 1 ? "is no sample was" : "are no samples were");
}

static bool read_text(struct import *import, struct error *error)
{
	struct script script = { import, .layout = perf_layout_survey(&import->lines) };

	for (char *line; (line = lines_next(&import->lines));)
		add_line(&script, line);
	finish_sample(&script);
	tell_of_gaps(&script);
	free(script.plain_heading);
	vec_free(&script.frames);
	vec_free(&script.named);
	return script.has_names || import->stray_lines < import->used_lines / 2 + 1 ||
	       error_set(error,
			 "%s, line %" PRIu64
			 ": neither this nor any other line is a frame as perf script prints it; "
			 "if the lines have a prefix or quotes, take those off",
			 import->input.name, import->first_stray);
}

const struct importer perf_script_importer = {
	"`perf script` output", .recognises_line = recognises_line,
	.read = read_text,	.if_empty = "samples",
	.has_events = true,	.can_be_followed = true
};
