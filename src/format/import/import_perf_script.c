/*
 *   redis-server  4121/4122 [003] 1277.014613:  250000 cpu-clock:pppH:
 *           ffffffff816d92ca vfs_write+0x7a ([kernel.kallsyms])
 *                       125f main+0xf (/usr/bin/redis-server)
 *
 * Any column may be missing, and without call chains the one frame follows on the first line.
 */
#include "base/clock.h"
#include "format/import/import.h"
#include "model/catalog.h"

#include <ctype.h>

enum {
	MOST_HEADING_WORDS = 16
};

struct heading {
	const char *comm, *event;
	uint32_t pid, tid;
	uint64_t time, period;
	bool has_time;
	char *rest;
};

struct frame {
	uint64_t address, offset;
	char *name, *image;
	bool has_offset;
};

struct script {
	struct import *import;
	char *event; /* the one that is shown: the first */
	bool in_sample, is_passing_over;
	uint64_t time;
	struct sample sample;
	VEC(struct frame) frames; /* leaf first; owns their strings */
	named_frame_vec named;
};

static char *next_word(char *word)
{
	word += strcspn(word, " ");
	return word + strspn(word, " ");
}

static bool ends_word(const char *at)
{
	return !*at || *at == ' ';
}

/* perf writes -1 for an id that it does not know. */
static bool parse_id(char **at, uint32_t *id)
{
	uint64_t number = 0;

	if (text_starts_with(*at, "-1"))
		*at += strlen("-1");
	else if (strspn(*at, "0123456789") != strspn(*at, "0123456789.") ||
		 !import_decimal(at, 1, &number) || number > UINT32_MAX)
		return false;
	*id = (uint32_t)number;
	return true;
}

static bool is_event(const char *word)
{
	size_t length = strcspn(word, " ");

	return length > 1 && word[length - 1] == ':' && strspn(word, "0123456789.") < length - 1;
}

/* From the thread's id on. Returns how many of the columns that only perf writes are there. */
static int parse_columns(char *at, struct heading *heading)
{
	int found = 0;
	char *end;

	if (!parse_id(&at, &heading->pid))
		return 0;
	heading->tid = heading->pid;
	if (*at == '/' && (at++, found++, !parse_id(&at, &heading->tid)))
		return 0;
	if (!ends_word(at))
		return 0;
	at = next_word(at);
	if (*at == '[' && at[1 + strspn(at + 1, "-0123456789")] == ']') {
		at = next_word(at);
		found++;
	}
	if (end = at, import_decimal(&end, SECOND, &heading->time) && *end == ':' &&
			      ends_word(end + 1) && memchr(at, '.', (size_t)(end - at))) {
		heading->has_time = true;
		at = next_word(at);
		found++;
	}
	if (end = at, import_decimal(&end, 1, &heading->period) && ends_word(end) &&
			      (is_event(next_word(at)) || (found && !*end)))
		at = next_word(at);
	else
		heading->period = 0;
	heading->event = is_event(at) ? at : "";
	heading->rest = is_event(at) ? next_word(at) : at;
	return found + is_event(at);
}

/* A thread's name can have spaces and numbers, so the reading that explains most columns wins. */
static bool parse_heading(char *line, struct heading *heading)
{
	char *comm = line + strspn(line, " "), *word = comm, *ids = NULL;
	int best = 0;

	for (int i = 0; i < MOST_HEADING_WORDS && *word; i++, word = next_word(word)) {
		struct heading reading = { 0 };
		int found = parse_columns(word, &reading);

		if (found > best) {
			best = found;
			ids = word;
			*heading = reading;
		}
	}
	if (!ids || text_starts_with(comm, "# "))
		return false;
	if (*heading->event)
		((char *)heading->event)[strcspn(heading->event, " ") - 1] = '\0';
	*ids = '\0';
	heading->comm = text_trim(comm);
	return true;
}

static bool parse_frame(char *text, struct frame *frame)
{
	char *digits = text + strspn(text, " "),
	     *name = digits + strspn(digits, "0123456789abcdef");
	int nesting = 0;

	if (name == digits || !ends_word(name))
		return false;
	*frame = (struct frame){ strtoull(digits, NULL, 16), .image = "" };
	/* Both a C++ name and a path can have brackets, but only the path's follow a space. */
	for (char *at = name + strlen(name); text_ends_with(name, ")") && --at > name;) {
		nesting += (*at == ')') - (*at == '(');
		if (!nesting && at[-1] == ' ') {
			name[strlen(name) - 1] = '\0';
			at[-1] = '\0';
			frame->image = at + 1;
		}
		if (!nesting)
			break;
	}
	frame->name = name = text_trim(name);

	char *plus = strrchr(name, '+');
	if (plus && text_starts_with(plus, "+0x") &&
	    !plus[3 + strspn(plus + 3, "0123456789abcdef")]) {
		frame->offset = strtoull(plus + 1, NULL, 16);
		frame->has_offset = true;
		*plus = '\0';
	}
	return true;
}

static bool recognises_line(char *line)
{
	struct heading heading;
	struct frame frame;

	if (parse_heading(line, &heading))
		return heading.has_time || (*heading.event && !*heading.rest) ||
		       (*heading.rest && parse_frame(heading.rest, &frame));
	return *line == ' ' && parse_frame(line, &frame) &&
	       (*frame.image == '/' || *frame.image == '[' || frame.address > UINT32_MAX);
}

static uint32_t image_of(struct emitter *emitter, const struct frame *frame)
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

/* perf also says "inlined" of a frame whose name in DWARF differs from its symbol's. */
static void name_frame(struct script *script, const struct frame *frame)
{
	struct emitter *emitter = &script->import->emitter;
	bool is_inlined = script->named.count && !strcmp(frame->image, "inlined") &&
			  frame[1].address == frame->address;
	bool is_unnamed = !*frame->name || !strcmp(frame->name, "[unknown]");
	struct function function = {
		.image_id = is_inlined ? vec_last(&script->named)->image : image_of(emitter, frame),
		.flags = is_inlined	     ? FUNCTION_INLINED
			 : is_unnamed	     ? FUNCTION_UNNAMED
			 : frame->has_offset ? FUNCTION_RELATIVE
					     : 0,
		.name = is_unnamed ? "[unknown]" : frame->name,
		.note = is_unnamed ? "perf found no symbol for this code" : NULL,
	};

	vec_push(&script->named, { function.image_id, emit_function(emitter, function),
				   frame->offset, is_inlined });
}

static void finish_sample(struct script *script)
{
	struct import *import = script->import;

	script->named.count = 0;
	for (size_t i = script->frames.count; i--;)
		name_frame(script, &script->frames.items[i]);
	vec_foreach(frame, &script->frames) {
		free(frame->name);
		free(frame->image);
	}
	script->frames.count = 0;
	if (!script->in_sample)
		return;
	script->sample.stack =
		script->named.count ? import_stack(import, &script->named)
				    : emit_marker_stack(&import->emitter, "[no stack]",
							"the file has no frames for these samples");
	emit(&import->emitter,
	     (struct event){ EVENT_SAMPLE, script->time, .sample = script->sample });
	script->in_sample = false;
}

static void add_frame(struct script *script, struct frame frame)
{
	/* So many make a truncated stack already. */
	if (script->frames.count == MAX_STACK_DEPTH)
		return;
	frame.name = xstrdup(frame.name);
	frame.image = xstrdup(frame.image);
	vec_push(&script->frames, frame);
}

static void announce(struct script *script, const char *event)
{
	const char *colon = strrchr(event, ':');
	bool has_modifiers = colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWeb")];
	char *name = xstrndup(event, has_modifiers ? (size_t)(colon - event) : strlen(event));
	char *summary = xasprintf("%s%sperf script", name, *event ? " from " : "");

	script->event = xstrdup(event);
	import_announce(script->import,
			(struct status){ SOURCE_SAMPLING, STATE_RUNNING, .summary = summary,
					 .event = *event ? name : "perf" });
	free(summary);
	free(name);
}

static void start_sample(struct script *script, const struct heading *heading)
{
	struct import *import = script->import;
	struct frame frame;

	finish_sample(script);
	import->used_lines++;
	if (!script->event)
		announce(script, heading->event);
	script->is_passing_over = strcmp(script->event, heading->event) != 0 ||
				  text_starts_with(heading->rest, "PERF_RECORD_");
	import->other_events += script->is_passing_over;
	if (script->is_passing_over)
		return;
	script->in_sample = true;
	script->time = heading->has_time ? import_advance(import, heading->time) : 1;
	import_tick_seconds(import);
	script->sample = (struct sample){
		.task = emit_task(&import->emitter, (struct task){ .pid = heading->pid,
								   .tid = heading->tid,
								   .comm = heading->comm,
								   .process_comm = heading->comm }),
		.weight = MAX(heading->period, 1),
	};
	/* What follows a tracepoint's name is its fields, which may start with a number too. */
	if (parse_frame(heading->rest, &frame) &&
	    (*frame.image || !*heading->event || !strchr(frame.name, ' ')))
		add_frame(script, frame);
}

static void add_line(struct script *script, char *line)
{
	struct import *import = script->import;
	const char *text = line + strspn(line, " ");
	struct heading heading;
	struct frame frame;

	if (parse_heading(line, &heading)) {
		start_sample(script, &heading);
	} else if (!*text || *text == '#') {
		return;
	} else if (!parse_frame(line, &frame)) {
		/* Source lines, from -F +srcline, are indented by two. */
		if (!import->used_lines ||
		    (text == line + 2 && (strchr(text, ':') || strchr(text, '['))))
			return;
		import_stray_line(import, "it is neither a sample nor a frame of perf script; was "
					  "it wrapped or cut?");
		/* If it was meant as a heading, the frames below it are not those of the last
		 * sample. */
		if (text == line)
			finish_sample(script);
	} else if (script->in_sample) {
		add_frame(script, frame);
	} else if (!script->is_passing_over && (import->used_lines || *frame.image)) {
		import_stray_line(import, "it is a frame of a sample whose first line is missing");
	}
}

static bool read_text(struct import *import, UNUSED struct error *error)
{
	struct script script = { .import = import };

	for (char *line; (line = lines_next(&import->lines));)
		add_line(&script, line);
	finish_sample(&script);
	if (!script.event)
		announce(&script, "");
	free(script.event);
	vec_free(&script.frames);
	vec_free(&script.named);
	return true;
}

const struct importer perf_script_importer = { "`perf script` output",
					       .recognises_line = recognises_line,
					       .read = read_text, .can_be_followed = true };
