/* `root;...;leaf count`. Nothing says whether the root is a thread, so it stays a frame. */
#include "format/import/import.h"

#include <ctype.h>

struct folded {
	struct import *import;
	named_frame_vec frames;
	uint32_t task;
	bool has_two_counts;
};

/* Cuts the count off the line. Returns NULL, or why there is none. */
static const char *cut_count(char *line, uint64_t *count)
{
	enum {
		PRECISION = 1000
	};
	char *space = strrchr(line, ' '), *end = space ? space + 1 : NULL;

	if (!space || space < line + strspn(line, " ") || !isdigit((uint8_t)*end))
		return "a folded stack ends in a space and a count, and this line does not";
	if (!import_decimal(&end, PRECISION, count))
		return "its count is larger than functop can hold";
	/* 1.000 may be one or a thousand. */
	if (*end || *count % PRECISION ||
	    (strchr(space, '.') && strlen(strchr(space, '.')) == strlen(".000")))
		return "its count is not a whole number in plain digits";
	*count /= PRECISION;
	*space = '\0';
	return NULL;
}

static bool is_comment(const char *line)
{
	return !*line || (line[0] == '#' && (!line[1] || strchr(" #", line[1])));
}

static bool recognises_line(char *line)
{
	uint64_t count;

	return !is_comment(line) && !cut_count(line, &count);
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
	frame.function = emit_function(
		emitter, (struct function){ .image_id = frame.image,
					    .flags = frame.is_inlined ? FUNCTION_INLINED : 0,
					    .name = name });
	vec_push(&folded->frames, frame);
}

static void add_line(struct folded *folded, char *line, uint64_t count)
{
	struct import *import = folded->import;

	folded->frames.count = 0;
	for (char *name; (name = strsep(&line, ";"));)
		if (*(name = text_trim(name)))
			add_frame(folded, name);
	if (folded->frames.count && count)
		emit(&import->emitter,
		     (struct event){ EVENT_SAMPLE, 1,
				     .sample = { folded->task,
						 import_stack(import, &folded->frames), count,
						 count - 1 } });
	import->used_lines++;
}

/* Such as "Build 1234", above real stacks. A lone frame with spaces is a C++ function, or a thread.
 */
static bool may_be_title(const struct import *import, const char *text)
{
	bool has_stacks = false;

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

static bool read_text(struct import *import, UNUSED struct error *error)
{
	struct folded folded = { import, .has_two_counts = true };

	import_announce(import, (struct status){ SOURCE_SAMPLING, STATE_RUNNING,
						 .summary = "folded stacks", .event = "folded" });
	folded.task = emit_task(&import->emitter, UNKNOWN_THREAD);
	for (char *line; (line = lines_next(&import->lines));) {
		uint64_t count, other;

		if (is_comment(line))
			continue;

		const char *cause = cut_count(line, &count);
		if (cause) {
			if (import->used_lines || strchr(line, ';'))
				import_stray_line(import, cause);
		} else if (may_be_title(import, line = text_trim(line))) {
			import_stray_line(import,
					  "it looks like a title or a prompt rather than a stack");
		} else {
			folded.has_two_counts &=
				strchr(line, ' ') &&
				text_to_number(strrchr(line, ' ') + 1, UINT64_MAX, &other);
			add_line(&folded, line, count);
		}
	}
	if (folded.has_two_counts && import->used_lines > 1)
		import_note(import,
			    "%s has two counts on each line, as a diff does; only the second is "
			    "shown. To compare, give two files to functop diff",
			    import->input.name);
	vec_free(&folded.frames);
	return true;
}

const struct importer folded_importer = { "folded stacks", .recognises_line = recognises_line,
					  .read = read_text, .is_loose = true };
