/* pprof's profiles, such as those that Go programs serve. */
#include "base/units.h"
#include "format/import/import_gauge.h"
#include "format/import/pprof_values.h"
#include "model/catalog.h"

#include <inttypes.h>

#define LARGEST_FILE ((size_t)1 << 30)

enum {
	MOST_COMMENTS = 10
};

struct reader {
	struct import *import;
	struct pprof_file file;
	struct pprof_values choice;
	struct map frames_by_location; /* where they are in `frames`, and how many */
	named_frame_vec frames, stack;
	u64_vec locations, values;
	uint64_t negative, damaged;
};

static uint32_t image_of(struct reader *reader, struct cursor mapping)
{
	const char *path = pprof_file_text(&reader->file, mapping, MAPPING_FILE);
	struct image image = { 0, IMAGE_FILE, text_basename(path), path,
			       .build_id =
				       pprof_file_text(&reader->file, mapping, MAPPING_BUILD_ID) };

	if (!*path)
		image = (struct image){ .kind = IMAGE_NONE };
	else if (text_starts_with(path, "[kernel"))
		image = (struct image){ .kind = IMAGE_KERNEL, .name = "[kernel]" };
	return emit_image(&reader->import->emitter, image);
}

static struct named_frame named_frame(struct reader *reader, uint32_t image, struct cursor line,
				      bool is_inlined)
{
	struct pprof_file *file = &reader->file;
	struct cursor code =
		pprof_file_find(file, &file->functions, protobuf_number(line, LINE_FUNCTION));
	const char *name = pprof_file_text(file, code, FUNCTION_NAME);
	struct function function = {
		.image_id = image,
		.flags = is_inlined ? FUNCTION_INLINED : 0,
		.name = *name ? name : pprof_file_text(file, code, FUNCTION_SYSTEM_NAME),
		.first_line = (uint32_t)protobuf_number(code, FUNCTION_FIRST_LINE),
		.file = pprof_file_text(file, code, FUNCTION_FILE),
	};

	if (!*function.name)
		function.name = "[unknown]";
	return (struct named_frame){ image, import_function(reader->import, function),
				     .is_inlined = is_inlined,
				     .line = (uint32_t)protobuf_number(line, LINE_NUMBER) };
}

static struct named_frame unnamed_frame(struct reader *reader, uint32_t image,
					struct cursor mapping, struct cursor location)
{
	char *name = xasprintf("%s+0x%" PRIx64,
			       text_basename(pprof_file_text(&reader->file, mapping, MAPPING_FILE)),
			       protobuf_number(location, LOCATION_ADDRESS) -
				       protobuf_number(mapping, MAPPING_START) +
				       protobuf_number(mapping, MAPPING_OFFSET));
	struct function function = { .image_id = image,
				     .flags = FUNCTION_UNNAMED,
				     .name = name + (*name == '+'),
				     .note = "the profile has only addresses here; name them with: "
					     "pprof -proto PROGRAM FILE" };
	struct named_frame frame = { image, .function = emit_function(&reader->import->emitter,
								      function) };

	free(name);
	return frame;
}

/* Its lines start with the innermost, and its frames with the real function. */
static void define_location(struct reader *reader, struct cursor location)
{
	struct cursor mapping = pprof_file_find(&reader->file, &reader->file.mappings,
						protobuf_number(location, LOCATION_MAPPING));
	uint32_t image = image_of(reader, mapping);
	VEC(struct cursor) lines = { 0 };
	struct cursor rest = location;

	for (struct protobuf_field field; protobuf_next(&rest, &field);)
		if (field.number == LOCATION_LINE)
			vec_push(&lines, field.bytes);
	/* One more than fits shows that there are more. */
	for (size_t i = 0; i < MIN(lines.count, MAX_INLINE_DEPTH + 1); i++)
		vec_push(&reader->frames,
			 named_frame(reader, image, lines.items[lines.count - 1 - i], i));
	if (!lines.count)
		vec_push(&reader->frames, unnamed_frame(reader, image, mapping, location));
	vec_free(&lines);
}

/* Returns false if the file has no such location. */
static bool add_location(struct reader *reader, uint64_t id)
{
	uint64_t known = map_value(&reader->frames_by_location, id);

	if (!known) {
		struct cursor location =
			pprof_file_find(&reader->file, &reader->file.locations, id);
		size_t first = reader->frames.count;

		if (location.failed)
			return false;
		define_location(reader, location);
		known = pair_key((uint32_t)first, (uint32_t)(reader->frames.count - first));
		map_insert(&reader->frames_by_location, id)->value = known;
	}
	vec_append(&reader->stack, reader->frames.items + pair_high(known), pair_low(known));
	return true;
}

/* 0 if it is damaged. Its locations start with the leaf. */
static uint32_t stack_of_sample(struct reader *reader)
{
	reader->stack.count = 0;
	/* So many make a truncated stack already. */
	for (size_t i = MIN(reader->locations.count, MAX_STACK_DEPTH); i--;)
		if (!add_location(reader, reader->locations.items[i]))
			return 0;
	return reader->stack.count ? import_stack(reader->import, &reader->stack)
				   : emit_marker_stack(&reader->import->emitter, "[no stack]",
						       "the file has no frames for these samples");
}

static void apply_label(struct pprof_file *file, struct cursor label, struct task *task)
{
	const char *key = pprof_file_text(file, label, PAIR_KEY),
		   *text = pprof_file_text(file, label, PAIR_TEXT);

	if (!strcmp(key, "pid"))
		task->pid = task->birth = (uint32_t)protobuf_number(label, LABEL_NUMBER);
	else if (!strcmp(key, "tid"))
		task->tid = (uint32_t)protobuf_number(label, LABEL_NUMBER);
	else if (!strcmp(key, "comm") && *text)
		*task = (struct task){ 0,
				       task->pid,
				       task->tid,
				       (uint32_t)hash_text(0, text),
				       .comm = text,
				       .process_comm = text };
}

/* Returns whether it has anything for the type that is shown. */
static bool count_values(struct reader *reader)
{
	struct file_events *events = &reader->import->events;
	bool is_shown = false;

	for (size_t i = 0; i < reader->values.count; i++) {
		int64_t value = (int64_t)reader->values.items[i];

		if (value > 0)
			file_events_count(
				events, file_events_add(events, reader->file.types.items[i].name));
		if (i == reader->choice.weight) {
			reader->negative += value < 0;
			is_shown = value > 0;
		}
	}
	return is_shown;
}

static void add_sample(struct reader *reader, struct cursor message)
{
	struct import *import = reader->import;
	struct task task = UNKNOWN_THREAD;
	struct sample sample;

	reader->locations.count = reader->values.count = 0;
	for (struct protobuf_field field; protobuf_next(&message, &field);) {
		if (field.number == SAMPLE_LOCATION)
			protobuf_add_numbers(&reader->locations, field);
		else if (field.number == SAMPLE_VALUE)
			protobuf_add_numbers(&reader->values, field);
		else if (field.number == SAMPLE_LABEL)
			apply_label(&reader->file, field.bytes, &task);
	}
	if (message.failed || reader->values.count != reader->file.types.count) {
		reader->damaged++;
		return;
	}
	if (!count_values(reader))
		return;
	if (!pprof_values_weigh(&reader->choice, &reader->values, &sample))
		input_refuse(&import->input, SUMS_TOO_LARGE);
	sample.task = emit_task(&import->emitter, task);
	if ((sample.stack = stack_of_sample(reader)))
		emit(&import->emitter, (struct event){ EVENT_SAMPLE, 1, .sample = sample });
	else
		reader->damaged++;
}

static void tell_of_gaps(struct reader *reader)
{
	struct import *import = reader->import;
	struct pprof_file *file = &reader->file;

	if (reader->damaged)
		import_note(import, "%s has %s damaged sample%s, left out", import->input.name,
			    units_count(reader->damaged).text, units_plural(reader->damaged));
	if (reader->negative)
		import_note(import,
			    "%s has %s stack%s with a negative amount, as the difference of two "
			    "profiles does; only what has grown is shown",
			    import->input.name, units_count(reader->negative).text,
			    units_plural(reader->negative));
	for (size_t i = 0; i < MIN(file->comments.count, MOST_COMMENTS); i++)
		import_note(import, "%s says: %.300s", import->input.name,
			    pprof_file_string(file, file->comments.items[i]));
}

static void read_samples(struct reader *reader)
{
	struct import *import = reader->import;
	struct cursor rest = reader->file.bytes;

	emit(&import->emitter,
	     (struct event){ EVENT_SESSION, .session = { reader->file.time, "", "", "" } });
	reader->choice = pprof_values_choose(import, &reader->file);
	for (struct protobuf_field field;
	     !import->input.is_refused && protobuf_next(&rest, &field);)
		if (field.number == PROFILE_SAMPLE)
			add_sample(reader, field.bytes);
	/* What is held at one moment is no amount a second. */
	if (reader->choice.weight != NO_VALUE &&
	    !text_starts_with(reader->file.types.items[reader->choice.weight].name, "inuse_"))
		import->now = reader->file.duration;
	tell_of_gaps(reader);
}

static bool read_profile(struct import *import, struct error *error)
{
	struct input *input = &import->input;
	struct cursor bytes = input->size > LARGEST_FILE ? cursor_over(NULL, 0)
							 : input_peek(input, LARGEST_FILE + 1);
	struct reader reader = { .import = import };

	if (MAX(cursor_left(&bytes), input->size) > LARGEST_FILE)
		input_refuse(input, "it is over 1 GiB, which is the limit for pprof");
	/* Its names come last, so a part of it is of no use. */
	input->problem = input->problem ?: pprof_file_open(&reader.file, bytes);
	if (!input->problem)
		read_samples(&reader);
	if (reader.file.lacks_strings)
		input_refuse(input, PPROF_IS_DAMAGED);
	pprof_file_free(&reader.file);
	map_free(&reader.frames_by_location);
	vec_free(&reader.frames);
	vec_free(&reader.stack);
	vec_free(&reader.locations);
	vec_free(&reader.values);
	return !input->problem || input_fail(input, error);
}

const struct importer pprof_importer = { "a pprof profile",    pprof_file_recognise,
					 .read = read_profile, .if_empty = "samples",
					 .has_events = true,   .has_only_sums = true };
