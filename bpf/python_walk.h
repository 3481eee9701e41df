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
	PYTHON_MEMOS = 256,
	/* A read costs nearly the same whatever its size, so neighbours are read together. */
	PYTHON_WINDOW_SIZE = 2048,
	PYTHON_USUAL_TEXT_SIZE = 128,
	PYTHON_PAGE_SIZE = 4096, /* or a part of one; the next may not be there */
	PYTHON_TAG_BITS = 3,
	PYTHON_FIRST_OWNER_OF_ENTRIES = 3,
	/* pthread_self() is the thread pointer, or on arm64 a little below it. */
	PYTHON_LARGEST_PTHREAD = 4096,
};

/* What a code object or a str has turned out to be. It holds only during one walk. */
struct python_memo {
	__u64 walk_number, address, value;
};

struct python_walk {
	__u64 is_taken;
	struct python_program program;
	__u64 salt; /* of the ids of code: other programs may have other code of the same name */
	__u64 number, thread_pointer, hint_key;
	__u64 process;		   /* a number that no other has; or 0 if there is none at hand */
	__u64 interpreter, thread; /* the next to look at */
	__u64 is_hinted;	   /* `thread` was this one's last time, and may be freed by now */
	__u64 found_thread, frame, last_frame;
	__u64 cframe, outer_cframe, outer_frame, next_cframe;
	__u64 window_start, window_size;
	__u64 count, hash;
	__u64 text_address;
	struct python_text text;

	struct python_memo memos[PYTHON_MEMOS];
	__u64 fields[PYTHON_STRUCT_WORDS], code_fields[PYTHON_STRUCT_WORDS];
	__u64 text_words[PYTHON_TEXT_WORDS];
	__u64 window[PYTHON_WINDOW_SIZE / 8 + PYTHON_STRUCT_WORDS];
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

#define PYTHON_NO_CODE (~0ULL)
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

PYTHON_INLINE struct python_memo *python_memo_for(struct python_walk *walk, __u64 address)
{
	return &walk->memos[bounded(address * 0x9e3779b97f4a7c15 >> 32, PYTHON_MEMOS)];
}

PYTHON_INLINE bool python_recalls(const struct python_walk *walk, const struct python_memo *memo,
				  __u64 address)
{
	return memo->walk_number == walk->number && memo->address == address;
}

/* Sets `text` and `text_address` for a str. Returns how much of it is in `text_words`, or 0. */
PYTHON_INLINE __u64 python_find_text(struct python_walk *walk, __u64 object)
{
	const struct python_layout *layout = &walk->program.layout;
	__u64 read = PYTHON_PAGE_SIZE - object % PYTHON_PAGE_SIZE;

	read = read > PYTHON_USUAL_TEXT_SIZE ? PYTHON_USUAL_TEXT_SIZE : read;
	read = read < layout->text.ascii_start ? layout->text.ascii_start : read;
	if (!python_read_struct(walk, walk->text_words, read, object))
		return 0;

	__u64 state =
		python_field(walk->text_words, layout->text.state) >> layout->text.kind_shift % 32;
	__u64 character_size = state & 7, is_compact = state & 8, is_ascii = state & 16;
	__u64 size = python_field(walk->text_words, layout->text.length) * character_size;
	walk->text.character_size = (__u8)character_size;
	walk->text.is_cut = size > PYTHON_LONGEST_TEXT - 8;
	walk->text.size = walk->text.is_cut ? PYTHON_LONGEST_TEXT - 8 : (__u16)size;
	walk->text_address =
		object + (is_compact && is_ascii ? layout->text.ascii_start : layout->text.start);
	if (character_size != 1 && character_size != 2 && character_size != 4)
		return 0;
	return is_compact || python_read_word(walk, &walk->text_address, walk->text_address) ? read
											     : 0;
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
	__u64 read = walk ? python_find_text(walk, object) : 0;

	if (!read)
		return 0;

	__u64 size = walk->text.size, start = walk->text_address - object, hash = size;
	if (start > read || start + size > read || start % 8) {
		start = 0;
		if (!python_read_text(walk, walk->text_words))
			return 0;
	}
	walk->text_words[bounded((start + size) / 8, PYTHON_TEXT_WORDS)] &=
		(1ULL << size % 8 * 8) - 1;
	for (__u64 i = 0; i < PYTHON_TEXT_WORDS && 8 * i < walk->text.size; i++)
		hash = python_mix(hash,
				  walk->text_words[bounded(start / 8 + i, PYTHON_TEXT_WORDS)]);
	return hash ?: 1;
}

/* Into `code_bytes`. */
PYTHON_STEP int python_copy_text(python_handle handle, __u64 object, __u64 at)
{
	struct python_walk *walk = python_walk_of(handle);

	return walk && python_find_text(walk, object) &&
	       python_read_text(walk, walk->code_bytes + bounded(at, PYTHON_LONGEST_TEXT));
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
	if (!python_copy_text(handle, python_field(walk->code_fields, layout->code.name), 0))
		return false;
	code->name = walk->text;
	if (!python_copy_text(handle, python_field(walk->code_fields, layout->code.file),
			      code->name.size))
		return false;
	code->file = walk->text;

	__u64 table = python_field(walk->code_fields, layout->code.lines);
	__u64 *length = walk->text_words;
	if (!python_read_word(walk, length, table + layout->bytes.length))
		return false;
	code->lines_size = *length < PYTHON_LONGEST_LINE_TABLE ? (__u32)*length
							       : PYTHON_LONGEST_LINE_TABLE - 1;
	return python_read(walk,
			   walk->code_bytes + bounded((__u64)code->name.size + code->file.size,
						      2ULL * PYTHON_LONGEST_TEXT),
			   bounded(code->lines_size, PYTHON_LONGEST_LINE_TABLE),
			   table + layout->bytes.start) &&
	       python_announce(walk, (__u64)code->name.size + code->file.size + code->lines_size);
}

/*
 * What tells the code object in `code_fields` from any other; 0 if that cannot be read. When one is
 * freed, the next often gets its address and those of its strings. From 3.12 each has a number,
 * which forks count on their own. Before that, nothing will do but the characters.
 */
PYTHON_INLINE __u64 python_fingerprint(python_handle handle, struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;
	__u64 file = python_field(walk->code_fields, layout->code.file);
	__u64 name = python_field(walk->code_fields, layout->code.name);
	__u32 version = (__u32)python_field(walk->code_fields, layout->code.version);

	if (layout->code.version && version && walk->process)
		return python_mix(python_mix(python_mix(walk->process, version), file), name);

	struct python_memo *memo = python_memo_for(walk, file);
	if (!python_recalls(walk, memo, file))
		*memo = (struct python_memo){ walk->number, file, python_hash_text(handle, file) };
	name = memo->value ? python_hash_text(handle, name) : 0;
	return name ? python_mix(python_mix(0, name), memo->value) : 0;
}

/* The id of the code object at an address; 0 if it could not be announced; or PYTHON_NO_CODE. */
PYTHON_STEP __u64 python_identify_code(python_handle handle, __u64 code)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return 0;

	const struct python_layout *layout = &walk->program.layout;
	if (!python_read_struct(walk, walk->code_fields, layout->code.size, code) ||
	    python_field(walk->code_fields, layout->code.type) != walk->program.code_type)
		return PYTHON_NO_CODE;

	__u64 id = python_fingerprint(handle, walk);
	if (!id)
		return 0;
	id = python_mix(id, walk->salt);
	id = python_mix(id, python_field(walk->code_fields, layout->code.lines));
	id = python_mix(id, (__u32)python_field(walk->code_fields, layout->code.first_line));
	/* An old memo saves a look at the marks, which are seldom in a cache. */
	return python_memo_for(walk, code)->value == id || python_is_announced(walk, id) ||
			       python_describe_code(handle, id)
		       ? id
		       : 0;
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

/* Moves one `cframe` out. The frame at which the new outer one stands ends this one's loop. */
PYTHON_INLINE bool python_leave_cframe(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;

	walk->cframe = walk->outer_cframe;
	walk->outer_cframe = walk->next_cframe;
	if (!walk->outer_cframe)
		return true;
	if (!python_read_struct(walk, walk->fields, layout->cframe.size, walk->outer_cframe))
		return false;
	walk->outer_frame = python_field(walk->fields, layout->cframe.frame);
	walk->next_cframe = python_field(walk->fields, layout->cframe.previous);
	return true;
}

/* From 3.11 a caller's frame lies just below, but for those of generators and of loops. */
PYTHON_INLINE const __u64 *python_read_frame(struct python_walk *walk, __u64 frame)
{
	__u64 size = walk->program.layout.frame.size, at = frame - walk->window_start;
	bool is_near = walk->last_frame - frame < PYTHON_WINDOW_SIZE ||
		       walk->window_start - frame < PYTHON_WINDOW_SIZE;

	walk->last_frame = frame;
	if (at > walk->window_size || at + size > walk->window_size) {
		if (!is_near || walk->program.layout.style == PYTHON_LOOP_FOR_EACH_FRAME)
			return python_read_struct(walk, walk->fields, size, frame) ? walk->fields
										   : NULL;
		at = frame % PYTHON_PAGE_SIZE;
		at = at < PYTHON_WINDOW_SIZE - PYTHON_LARGEST_STRUCT
			     ? at
			     : PYTHON_WINDOW_SIZE - PYTHON_LARGEST_STRUCT;
		walk->window_start = frame - at;
		walk->window_size = at + size;
		if (!python_read(walk, walk->window, bounded(at + size, PYTHON_WINDOW_SIZE),
				 frame - at))
			return NULL;
	}
	return walk->window + bounded(at / 8, PYTHON_WINDOW_SIZE / 8);
}

/* In a free-threaded build, each thread runs a `copy` of the instructions. */
PYTHON_STEP int python_add_code(python_handle handle, __u64 code, __u64 instruction, __u32 copy)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return false;

	const struct python_layout *layout = &walk->program.layout;
	struct python_memo *memo = python_memo_for(walk, code);
	__u64 id = !copy && python_recalls(walk, memo, code) ? memo->value
							     : python_identify_code(handle, code);
	if (id == PYTHON_NO_CODE)
		return python_end(walk, PYTHON_BROKEN);
	*memo = (struct python_memo){ walk->number, code, id };

	__u64 *start = walk->text_words;
	*start = layout->style == PYTHON_LOOP_FOR_EACH_FRAME ? 0 : code + layout->code.instructions;
	/* The array of copies begins with its length. */
	if (copy)
		python_read_word(walk, start,
				 python_field(walk->code_fields, layout->code.copies) + 8 +
					 8ULL * copy);
	return python_add_frame(walk, id ? PYTHON_CODE : PYTHON_UNREAD_CODE, id ?: code,
				(__u32)(instruction - *start));
}

PYTHON_INLINE bool python_step_frame(python_handle handle, struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;
	__u64 frame = walk->frame;

	if (walk->outer_cframe && frame == walk->outer_frame)
		return python_add_frame(walk, PYTHON_LOOP, walk->cframe, 0) &&
		       (python_leave_cframe(walk) || python_end(walk, PYTHON_BROKEN));
	if (!frame)
		return python_end(walk, PYTHON_WHOLE);

	const __u64 *fields = frame % 8 ? NULL : python_read_frame(walk, frame);
	if (!fields)
		return python_end(walk, PYTHON_BROKEN);
	walk->frame = python_field(fields, layout->frame.previous);
	if (layout->style == PYTHON_ENTRY_FRAMES &&
	    (__u8)python_field(fields, layout->frame.owner) >= PYTHON_FIRST_OWNER_OF_ENTRIES)
		return python_add_frame(walk, PYTHON_LOOP, frame, 0);
	return python_add_code(
		handle, python_field(fields, layout->frame.code) & ~(__u64)PYTHON_TAG_BITS,
		python_field(fields, layout->frame.instruction),
		layout->frame.copy ? (__u32)python_field(fields, layout->frame.copy) : 0);
}

/* A thread has a state in each interpreter that it has used. The one with frames is wanted. */
PYTHON_INLINE bool python_is_own_thread(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;

	/* arm64 saves the pointer at a switch. Until its first, a main thread is known as the
	 * oldest. */
	if (walk->thread_pointer
		    ? walk->thread_pointer - python_field(walk->fields, layout->thread.id) >=
			      PYTHON_LARGEST_PTHREAD
		    : python_field(walk->fields, layout->thread.next) != 0)
		return false;
	walk->frame = python_field(walk->fields, layout->thread.frame);
	walk->outer_cframe = 0;
	if (!layout->cframe.size)
		return walk->frame;
	walk->next_cframe = walk->frame;
	if (!walk->next_cframe || !python_leave_cframe(walk))
		return false;
	walk->frame = walk->outer_frame;
	if (layout->style != PYTHON_LIST_OF_LOOPS)
		walk->next_cframe = 0;
	return walk->frame && python_leave_cframe(walk);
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

/* With `program`, `salt` and `process` set. `hint` is the `found_thread` of an earlier walk of this
 * thread, or 0. */
PYTHON_INLINE void python_begin(struct python_walk *walk, __u64 thread_pointer, __u64 hint)
{
	walk->thread_pointer = thread_pointer;
	walk->interpreter = walk->program.runtime;
	walk->thread = walk->is_hinted = hint;
	walk->found_thread = walk->count = walk->hash = 0;
	walk->last_frame = walk->window_start = walk->window_size = 0;
	walk->number++;
	walk->stack.serial = walk->program.serial;
	walk->stack.outcome = PYTHON_BROKEN; /* if the steps run out */
}
