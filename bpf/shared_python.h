/* What the reader of CPython's frames agrees on with user space. */
#pragma once

#include <linux/types.h>

enum {
	PYTHON_MAX_PROGRAMS = 4096,
	PYTHON_MAX_FRAMES = 2048,
	PYTHON_SAMPLER_SLOTS = 2, /* one sampler runs on while the next is opened */
	PYTHON_CODE_RING_SIZE = 1 << 21,
	/* In bytes; what is longer is cut. */
	PYTHON_LONGEST_TEXT = 1024,
	PYTHON_LONGEST_LINE_TABLE = 16 * 1024,
	PYTHON_LARGEST_STRUCT = 256,
};

/* How to tell which frames one call of the interpreter's loop runs. */
enum python_style {
	PYTHON_LOOP_FOR_EACH_FRAME, /* up to 3.10 */
	PYTHON_LIST_OF_LOOPS,	    /* 3.11: each loop has a `cframe` on the native stack */
	PYTHON_ENTRY_FRAMES,	    /* from 3.12: each loop puts a frame of its own in the chain */
};

/* Offsets of fields, by the struct that they are in. A `size` covers all that is read of it. */
struct python_layout {
	__u16 style; /* enum python_style */
	struct {
		__u16 first_interpreter;
	} runtime;
	struct {
		__u16 next, first_thread;
	} interpreter;
	struct {
		__u16 size, next, id, frame;
	} thread;
	struct {
		__u16 size, frame, previous; /* without a size, the thread points at its frame */
	} cframe;
	struct {
		__u16 size, previous, code, instruction, owner;
		__u16 copy; /* which of the code's copies a free-threaded build runs; or 0 */
		__u16 generator, saved_stack; /* with PYTHON_LOOP_FOR_EACH_FRAME */
	} frame;
	struct {
		__u16 size, type, name, file, lines, first_line, instructions, copies;
	} code;
	struct {
		__u16 length, state, ascii_start, start;
		__u16 kind_shift; /* in `state`: then come the bits `compact` and `ascii` */
	} text;
	struct {
		__u16 length, start;
	} bytes;
};

/*
 * The key of a file that is both a program and the interpreter, from what the kernel notes of it at
 * an exec. By this key its processes are read from their first instruction on.
 */
static inline __u64 python_key_of_file(__u64 start_code, __u64 end_code, __u64 end_data)
{
	return 1ULL << 63 | (end_code - start_code) << 32 | (__u32)(end_data - start_code);
}

/*
 * One exec of a program that has an interpreter, and all its forks. Under the key of a file it is
 * any exec of that, and its addresses count from the start of the code.
 */
struct python_program {
	__u64 runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
	__u64 serial;		  /* a new one has all code announced again */
	struct python_layout layout;
};

enum python_frame_kind {
	PYTHON_CODE,	    /* `id` is that of a struct python_code */
	PYTHON_UNREAD_CODE, /* `id` is the address of a code object that could not be announced */
	PYTHON_LOOP,	    /* ends the frames of one loop; `id` is an address in its stack frame */
};

struct python_frame {
	__u64 id;
	__s32 instruction; /* an offset in bytes; in 3.10, in instructions. May be below 0 */
	__u16 kind;
	__u16 has_no_loop; /* with PYTHON_LOOP_FOR_EACH_FRAME: it is the exception */
};

enum python_outcome {
	PYTHON_WHOLE,
	PYTHON_NO_FRAMES, /* no thread state with frames is this thread's */
	PYTHON_BROKEN,
	PYTHON_TOO_DEEP,
	PYTHON_OUT_OF_STEPS, /* since it had to pass so many threads */
};

/* Its frames follow, from the innermost out. */
struct python_stack {
	__u64 zero; /* tells it from a struct new_stack_record, which begins with its key */
	__u64 key, serial;
	__u32 outcome;
	__u32 reading_time; /* in nanoseconds, of a sample */
};

struct python_text {
	__u16 size; /* in bytes */
	__u8 character_size, is_cut;
};

/* Announces a code object. Its name, its file's name and its line table follow. */
struct python_code {
	__u64 id, serial;
	struct python_text name, file;
	__u32 first_line, lines_size;
};
