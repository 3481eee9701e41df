/*
 * The state of a walk of Python's frames, and how it reads. All that it reads may be garbage, so
 * each size and each loop has a bound.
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

/* What the last walks of a thread have found, which saves a search of all threads. */
struct python_hint {
	__u64 state;	/* it may have been freed by now */
	__u64 searched; /* stands for the list of threads as it was then, and for the time */
};

struct python_walk {
	__u64 is_taken;
	struct python_program program;
	__u64 salt; /* of the ids of code: other programs may have other code of the same name */
	__u64 number, thread_pointer, hint_key;
	struct python_hint hint;
	__u64 interpreter, thread; /* the next to look at */
	__u64 found_thread, frame, last_frame;
	struct {
		__u64 code, instruction, copy, is_suspended;
	} current;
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
/* A search has passed this thread state. */
static inline void python_saw_thread(struct python_walk *walk, __u64 id, __u64 state);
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
