#include "resolve/runtime/python/python_programs.h"

#include "resolve/runtime/python/python_memory.h"

/* A program that compiles new code all the time starts afresh when it has announced this much. */
#define MOST_CODE_BYTES ((size_t)16 << 20)

enum {
	MOST_PAGED_IN = 4096,
	LAST_WITH_LOOP_FOR_EACH_FRAME = 10,
};

static void forget_codes(struct python_programs *programs, uint64_t serial)
{
	struct python_codes *codes = map_pointer(&programs->codes, serial);

	if (codes)
		python_codes_free(codes);
	free(codes);
	map_remove(&programs->codes, serial);
}

/* Under a new serial. Stacks that are on their way still need the code of the one before. */
static bool describe(struct python_programs *programs, struct watched_program *program,
		     struct error *error)
{
	const struct frame_reader_ops *reader = &programs->context->reader;
	struct python_program described = program->described;

	described.serial = ++programs->last_serial;
	if (!reader->watch(reader->owner, program->key, &described, error))
		return false;
	forget_codes(programs, program->old_serial);
	map_free(&program->paged_in);
	program->old_serial = program->described.serial;
	program->described = described;
	map_insert(&programs->codes, described.serial)->pointer =
		xmemdup(&(struct python_codes){ .minor = program->interpreter->build.minor },
			sizeof(struct python_codes));
	return true;
}

struct watched_program *python_programs_watch(struct python_programs *programs, uint64_t key,
					      struct python_interpreter *interpreter, uint64_t bias,
					      struct error *error)
{
	const struct python_build *build = &interpreter->build;
	struct watched_program *program = map_pointer(&programs->by_key, key);

	/* /proc is ahead of the records, so one that has made way for an exec may have its key. */
	if (program && program->interpreter == interpreter && program->bias == bias) {
		program->references++;
		return program;
	}
	program = NEW(struct watched_program);
	*program = (struct watched_program){ 1, key, bias, interpreter,
					     .described = { build->runtime + bias,
							    build->code_type + bias,
							    .layout = build->layout } };
	if (!describe(programs, program, error)) {
		free(program);
		return NULL;
	}
	return map_insert(&programs->by_key, key)->pointer = program;
}

void python_programs_release(struct python_programs *programs, struct watched_program *program)
{
	const struct frame_reader_ops *reader = &programs->context->reader;

	if (!program || --program->references)
		return;
	if (map_pointer(&programs->by_key, program->key) == program) {
		reader->forget(reader->owner, program->key);
		map_remove(&programs->by_key, program->key);
	}
	forget_codes(programs, program->described.serial);
	forget_codes(programs, program->old_serial);
	map_free(&program->paged_in);
	free(program);
}

static void take_code(void *context, const void *bytes, size_t size)
{
	const struct python_programs *programs = context;
	struct python_codes *codes =
		map_pointer(&programs->codes, ((const struct python_code *)bytes)->serial);

	if (codes)
		python_codes_add(codes, cursor_over(bytes, size));
}

static void collect_codes(struct python_programs *programs)
{
	const struct frame_reader_ops *reader = &programs->context->reader;

	reader->collect(reader->owner, take_code, programs);
}

static struct python_codes *codes_of(const struct python_programs *programs,
				     const struct watched_program *program)
{
	return map_pointer(&programs->codes, program->described.serial);
}

static void forget_threads(struct python_programs *programs)
{
	map_foreach(entry, &programs->threads)
		map_free(&((struct python_threads *)entry->pointer)->states);
	map_free_pointers(&programs->threads);
}

void python_programs_update(struct python_programs *programs)
{
	forget_threads(programs);
	if (programs->by_key.count)
		collect_codes(programs);
	map_foreach(entry, &programs->by_key) {
		struct watched_program *program = entry->pointer;

		if (codes_of(programs, program)->size > MOST_CODE_BYTES)
			describe(programs, program, &(struct error){ 0 });
		map_free(&program->paged_in);
	}
}

u64_vec python_programs_read_sleeper(struct python_programs *programs,
				     const struct watched_program *program,
				     const struct record *record)
{
	struct map_entry *threads = map_insert(&programs->threads, record->pid);

	threads->pointer = threads->pointer ?: NEW(struct python_threads);
	return python_memory_stack(record->tid, &program->described,
				   record->sample.sleeper.thread_pointer, threads->pointer,
				   codes_of(programs, program));
}

/*
 * Reading it brings its pages in, so that BPF can name it next time. By now another may have its
 * address, unless it is built into the interpreter.
 */
static uint32_t locate_unread(struct python_programs *programs, struct watched_program *program,
			      uint32_t tid, const struct python_frame *frame)
{
	if (!program)
		return 0;

	struct python_codes *codes = codes_of(programs, program);
	if (!map_find(&program->paged_in, frame->id) && program->paged_in.count < MOST_PAGED_IN) {
		uint64_t id = python_memory_code(tid, &program->described, frame->id, codes);

		map_insert(&program->paged_in, frame->id)->value =
			span_holds(program->interpreter->build.image, frame->id - program->bias)
				? id
				: 0;
	}
	return python_codes_locate(codes, programs->names, map_value(&program->paged_in, frame->id),
				   frame->instruction);
}

static uint32_t locate_code(struct python_programs *programs, struct python_codes *codes,
			    const struct python_frame *frame)
{
	uint32_t location =
		python_codes_locate(codes, programs->names, frame->id, frame->instruction);

	if (location)
		return location;
	collect_codes(programs);
	return python_codes_locate(codes, programs->names, frame->id, frame->instruction);
}

enum python_outcome python_programs_locate(struct python_programs *programs,
					   struct watched_program *program, uint32_t tid,
					   struct numbers words, struct python_frames *frames)
{
	const struct python_stack *stack = (const void *)words.items;
	size_t size = words.count * sizeof(uint64_t);
	struct python_codes *codes =
		size >= sizeof(*stack) ? map_pointer(&programs->codes, stack->serial) : NULL;

	frames->locations.count = frames->groups.count = 0;
	frames->is_cut = codes && stack->outcome == PYTHON_TOO_DEEP;
	if (!codes)
		return PYTHON_NO_FRAMES;

	const struct python_frame *frame = (const void *)(stack + 1);
	bool has_loop_each = codes->minor <= LAST_WITH_LOOP_FOR_EACH_FRAME;
	for (size_t left = (size - sizeof(*stack)) / sizeof(*frame); left--; frame++) {
		if (frame->kind == PYTHON_LOOP) {
			vec_push(&frames->groups, { frames->locations.count, frame->id });
			continue;
		}

		uint32_t location = frame->kind == PYTHON_CODE
					    ? locate_code(programs, codes, frame)
					    : locate_unread(programs, program, tid, frame);
		if (location != PYTHON_SHIM)
			vec_push(&frames->locations,
				 location ?: python_codes_unread(programs->names));
		if ((has_loop_each && !frame->has_no_loop) || (frames->is_cut && !left))
			vec_push(&frames->groups, { .end = frames->locations.count });
	}

	/* 3.9 does not link a generator to its caller while it throws an exception through it. */
	size_t grouped = frames->groups.count ? vec_last(&frames->groups)->end : 0;
	return stack->outcome == PYTHON_WHOLE && grouped < frames->locations.count ? PYTHON_BROKEN
										   : stack->outcome;
}

void python_programs_free(struct python_programs *programs)
{
	forget_threads(programs);
	map_free(&programs->by_key);
	map_free(&programs->codes);
}
