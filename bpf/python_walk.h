/*
 * Walks the Python frames of a thread that is not running them just now. BPF programs use it on the
 * thread that they have interrupted, and user space on one that is asleep. All that it reads may be
 * garbage, so each size and each loop has a bound.
 *
 * Whoever includes it defines `python_handle`, PYTHON_STEP, bounded() and the functions that are
 * only declared here. Steps take a handle, since Linux 5.10 passes them no pointer.
 */
#pragma once

#include "shared_python.h"

enum {
	PYTHON_MAX_STEPS = 8192, /* one for each thread that is passed over, and each frame */
	PYTHON_STRUCT_WORDS = PYTHON_LARGEST_STRUCT / 8,
	PYTHON_TEXT_WORDS = PYTHON_LONGEST_TEXT / 8,
	PYTHON_TAG_BITS = 3,
	PYTHON_FIRST_OWNER_OF_ENTRIES = 3,
	/* pthread_self() is the thread pointer, or on arm64 a little below it. */
	PYTHON_LARGEST_PTHREAD = 4096,
};

struct python_walk {
	__u64 is_taken;
	struct python_program program;
	__u64 thread_pointer;
	__u64 interpreter, thread; /* the next to look at */
	__u64 is_hinted;	   /* `thread` was this one's last time, and may be freed by now */
	__u64 found_thread, frame;
	__u64 cframe, outer_cframe, outer_frame;
	__u64 count, hash;
	__u64 last_code, last_id, last_file, last_file_hash;
	__u64 text_address;
	struct python_text text;

	__u64 fields[PYTHON_STRUCT_WORDS], code_fields[PYTHON_STRUCT_WORDS];
	__u64 text_fields[PYTHON_STRUCT_WORDS], text_words[PYTHON_TEXT_WORDS];
	struct python_stack stack;
	struct python_frame frames[PYTHON_MAX_FRAMES];
	struct python_code code;
	__u8 code_bytes[2 * PYTHON_LONGEST_TEXT + PYTHON_LONGEST_LINE_TABLE];
};

static inline struct python_walk *python_walk_of(python_handle handle);
static inline bool python_read(const struct python_walk *walk, void *into, __u64 size,
			       __u64 address);
static inline bool python_is_announced(const struct python_walk *walk, __u64 id);
/* Hands on `code`, with so many of `code_bytes`. */
static inline bool python_announce(struct python_walk *walk, __u64 size);

#define PYTHON_INLINE static inline __attribute__((always_inline))

PYTHON_INLINE __u64 python_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* A narrower field has others above it, which a cast drops. */
PYTHON_INLINE __u64 python_field(const __u64 *fields, __u64 offset)
{
	return fields[bounded(offset / 8, PYTHON_STRUCT_WORDS)] >> offset % 8 * 8;
}

PYTHON_INLINE bool python_read_struct(const struct python_walk *walk, __u64 *fields, __u64 size,
				      __u64 address)
{
	return python_read(walk, fields, bounded(size, PYTHON_LARGEST_STRUCT), address);
}

PYTHON_INLINE bool python_read_word(const struct python_walk *walk, __u64 *word, __u64 address)
{
	return python_read(walk, word, sizeof(*word), address);
}

/* Sets `text` and `text_address` to the characters of a str. */
PYTHON_STEP int python_find_text(python_handle handle, __u64 object)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk || !python_read_struct(walk, walk->text_fields,
					 walk->program.layout.text.ascii_start, object))
		return false;

	const struct python_layout *layout = &walk->program.layout;
	__u64 state = python_field(walk->text_fields, layout->text.state) >>
		      layout->text.kind_shift % 32;
	__u64 character_size = state & 7, is_compact = state & 8, is_ascii = state & 16;
	__u64 size = python_field(walk->text_fields, layout->text.length) * character_size;

	if (character_size != 1 && character_size != 2 && character_size != 4)
		return false;
	walk->text.character_size = (__u8)character_size;
	walk->text.is_cut = size > PYTHON_LONGEST_TEXT - 8;
	walk->text.size = walk->text.is_cut ? PYTHON_LONGEST_TEXT - 8 : (__u16)size;
	walk->text_address =
		object + (is_compact && is_ascii ? layout->text.ascii_start : layout->text.start);
	return is_compact || python_read_word(walk, &walk->text_address, walk->text_address);
}

PYTHON_INLINE bool python_read_text(const struct python_walk *walk, void *into)
{
	return python_read(walk, into, bounded(walk->text.size, PYTHON_LONGEST_TEXT),
			   walk->text_address);
}

/* Of the characters of a str; 0 if they cannot be read. */
PYTHON_STEP __u64 python_hash_text(python_handle handle, __u64 object)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk || !python_find_text(handle, object))
		return 0;

	__u64 last = walk->text.size / 8, hash = walk->text.size;
	walk->text_words[bounded(last, PYTHON_TEXT_WORDS)] = 0;
	if (!python_read_text(walk, walk->text_words))
		return 0;
	for (__u64 i = 0; i < PYTHON_TEXT_WORDS && i <= last; i++)
		hash = python_mix(hash, walk->text_words[i]);
	return hash ?: 1;
}

/* Of the code object in `code_fields`. */
PYTHON_STEP int python_describe_code(python_handle handle, __u64 id)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return false;

	const struct python_layout *layout = &walk->program.layout;
	struct python_code *code = &walk->code;
	code->id = id;
	code->serial = walk->program.serial;
	code->first_line = (__u32)python_field(walk->code_fields, layout->code.first_line);
	if (!python_find_text(handle, python_field(walk->code_fields, layout->code.name)) ||
	    !python_read_text(walk, walk->code_bytes))
		return false;
	code->name = walk->text;
	if (!python_find_text(handle, python_field(walk->code_fields, layout->code.file)) ||
	    !python_read_text(walk, walk->code_bytes + bounded(code->name.size, PYTHON_LONGEST_TEXT)))
		return false;
	code->file = walk->text;

	__u64 table = python_field(walk->code_fields, layout->code.lines);
	__u64 *length = walk->text_fields;
	if (!python_read_word(walk, length, table + layout->bytes.length))
		return false;
	code->lines_size =
		*length < PYTHON_LONGEST_LINE_TABLE ? (__u32)*length : PYTHON_LONGEST_LINE_TABLE - 1;
	return python_read(walk,
			   walk->code_bytes + bounded((__u64)code->name.size + code->file.size,
						      2ULL * PYTHON_LONGEST_TEXT),
			   bounded(code->lines_size, PYTHON_LONGEST_LINE_TABLE),
			   table + layout->bytes.start) &&
	       python_announce(walk, (__u64)code->name.size + code->file.size + code->lines_size);
}

/*
 * The id of the code object in `code_fields`, or 0 if it could not be announced. When one is freed,
 * the next often gets its address and those of its strings. So the id is made of their characters.
 */
PYTHON_STEP __u64 python_identify_code(python_handle handle)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return 0;

	const struct python_layout *layout = &walk->program.layout;
	__u64 file = python_field(walk->code_fields, layout->code.file);
	if (file != walk->last_file)
		walk->last_file_hash = python_hash_text(handle, file);
	walk->last_file = file;

	__u64 id = python_hash_text(handle, python_field(walk->code_fields, layout->code.name));
	if (!id || !walk->last_file_hash)
		return 0;
	id = python_mix(python_mix(id, walk->program.serial), walk->last_file_hash);
	id = python_mix(id, python_field(walk->code_fields, layout->code.lines));
	id = python_mix(id, (__u32)python_field(walk->code_fields, layout->code.first_line));
	return python_is_announced(walk, id) || python_describe_code(handle, id) ? id : 0;
}

/* Returns false, for a step to pass on. */
PYTHON_INLINE bool python_end(struct python_walk *walk, enum python_outcome outcome)
{
	walk->stack.outcome = outcome;
	return false;
}

/* Returns whether there is room for more. */
PYTHON_INLINE bool python_add_frame(struct python_walk *walk, enum python_frame_kind kind, __u64 id,
				    __u32 instruction)
{
	walk->frames[bounded(walk->count++, PYTHON_MAX_FRAMES)] =
		(struct python_frame){ id, (__s32)instruction, kind };
	/* Threads have the same stacks at different addresses. */
	walk->hash = python_mix(python_mix(walk->hash, kind == PYTHON_LOOP ? 1 : id), instruction);
	return walk->count < PYTHON_MAX_FRAMES || python_end(walk, PYTHON_TOO_DEEP);
}

/* Moves one `cframe` out. The new outer one says at which frame this one's loop ends. */
PYTHON_INLINE bool python_leave_cframe(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;

	if (!python_read_word(walk, &walk->outer_cframe, walk->cframe + layout->cframe.previous))
		return false;
	walk->outer_frame = 0;
	return !walk->outer_cframe ||
	       python_read_word(walk, &walk->outer_frame, walk->outer_cframe + layout->cframe.frame);
}

/* Of the frame in `fields`. */
PYTHON_INLINE __u32 python_instruction(struct python_walk *walk, __u64 code)
{
	const struct python_layout *layout = &walk->program.layout;
	__u64 at = python_field(walk->fields, layout->frame.instruction);
	__u64 copy = layout->frame.copy ? (__u32)python_field(walk->fields, layout->frame.copy) : 0;
	__u64 *start = walk->text_fields;

	if (layout->style == PYTHON_LOOP_FOR_EACH_FRAME)
		return (__u32)at;
	*start = code + layout->code.instructions;
	/* The array of copies begins with its length. */
	if (copy)
		python_read_word(walk, start,
				 python_field(walk->code_fields, layout->code.copies) + 8 + 8 * copy);
	return (__u32)(at - *start);
}

/* Adds the frame in `fields`. */
PYTHON_STEP int python_add_code(python_handle handle)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return false;

	const struct python_layout *layout = &walk->program.layout;
	__u64 code = python_field(walk->fields, layout->frame.code) & ~(__u64)PYTHON_TAG_BITS;
	if (code != walk->last_code) {
		if (!python_read_struct(walk, walk->code_fields, layout->code.size, code) ||
		    python_field(walk->code_fields, layout->code.type) != walk->program.code_type)
			return python_end(walk, PYTHON_BROKEN);
		walk->last_code = code;
		walk->last_id = python_identify_code(handle);
	}
	return python_add_frame(walk, walk->last_id ? PYTHON_CODE : PYTHON_UNREAD_CODE,
				walk->last_id ?: code, python_instruction(walk, code));
}

PYTHON_INLINE bool python_step_frame(python_handle handle, struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;
	__u64 frame = walk->frame;

	if (layout->style == PYTHON_LIST_OF_LOOPS && walk->outer_cframe &&
	    frame == walk->outer_frame) {
		if (!python_add_frame(walk, PYTHON_LOOP, walk->cframe, 0))
			return false;
		walk->cframe = walk->outer_cframe;
		return python_leave_cframe(walk) || python_end(walk, PYTHON_BROKEN);
	}
	if (!frame)
		return python_end(walk, PYTHON_WHOLE);
	if (!python_read_struct(walk, walk->fields, layout->frame.size, frame))
		return python_end(walk, PYTHON_BROKEN);
	walk->frame = python_field(walk->fields, layout->frame.previous);
	if (layout->style == PYTHON_ENTRY_FRAMES &&
	    (__u8)python_field(walk->fields, layout->frame.owner) >= PYTHON_FIRST_OWNER_OF_ENTRIES)
		return python_add_frame(walk, PYTHON_LOOP, frame, 0);
	return python_add_code(handle);
}

/* A thread has a state in each interpreter that it has used. The one with frames is wanted. */
PYTHON_INLINE bool python_is_own_thread(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;

	if (walk->thread_pointer - python_field(walk->fields, layout->thread.id) >=
	    PYTHON_LARGEST_PTHREAD)
		return false;
	walk->frame = walk->cframe = python_field(walk->fields, layout->thread.frame);
	if (layout->cframe.is_used &&
	    !python_read_word(walk, &walk->frame, walk->cframe + layout->cframe.frame))
		return false;
	return walk->frame && (layout->style != PYTHON_LIST_OF_LOOPS || python_leave_cframe(walk));
}

PYTHON_STEP int python_seek_thread(python_handle handle)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return false;

	const struct python_layout *layout = &walk->program.layout;
	__u64 thread = walk->thread, interpreter = walk->interpreter;
	if (thread) {
		bool was_read = python_read_struct(walk, walk->fields, layout->thread.size, thread);

		if (was_read && python_is_own_thread(walk))
			walk->found_thread = thread;
		walk->thread = was_read && !walk->is_hinted
				       ? python_field(walk->fields, layout->thread.next)
				       : 0;
		walk->is_hinted = false;
		return true;
	}
	/* At first `interpreter` is the runtime, which leads to the first one. */
	__u64 link = interpreter == walk->program.runtime ? layout->runtime.first_interpreter
							  : layout->interpreter.next;
	return python_read_word(walk, &walk->interpreter, interpreter + link) &&
	       walk->interpreter &&
	       python_read_word(walk, &walk->thread,
				walk->interpreter + layout->interpreter.first_thread);
}

/* Returns whether there are more. */
PYTHON_STEP int python_step(python_handle handle)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return false;
	if (walk->found_thread)
		return python_step_frame(handle, walk);
	return python_seek_thread(handle) || python_end(walk, PYTHON_NO_FRAMES);
}

/* With `program` set. `hint` is the `found_thread` of an earlier walk of this thread, or 0. */
PYTHON_INLINE void python_begin(struct python_walk *walk, __u64 thread_pointer, __u64 hint)
{
	walk->thread_pointer = thread_pointer;
	walk->interpreter = walk->program.runtime;
	walk->thread = walk->is_hinted = hint;
	walk->found_thread = walk->count = walk->hash = 0;
	walk->last_code = walk->last_file = ~0ULL;
	walk->stack.serial = walk->program.serial;
	walk->stack.outcome = PYTHON_BROKEN; /* if the steps run out */
}
