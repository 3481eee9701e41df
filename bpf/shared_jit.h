/* What a walk in BPF is told of a runtime that keeps its frames on the native stack. */
#pragma once

#include <linux/types.h>

enum {
	JIT_MAX_PROGRAMS = 1024,
	JIT_HOTSPOT_HEAPS = 4,
};

/* In a walked stack, these bits of a frame's address say how many of its words follow it. */
#define JIT_WORD_COUNT_SHIFT 62
#define JIT_MOST_WORDS 3

enum jit_kind {
	JIT_NOT_READY, /* its stacks are copied until user space has read its layout */
	JIT_HOTSPOT,
	JIT_V8,
};

/* One part of the code cache. Its map has a byte for each segment, which leads back to a blob. */
struct hotspot_code_heap {
	__u64 start, size, segment_map;
	__u64 segment_shift;
};

/* Offsets. The first two are of 16 bits, in its first word. */
struct hotspot_symbol_layout {
	__u16 length, references, body;
};

/* Copied from struct hotspot_layout, which explains it. */
struct hotspot_walk_layout {
	struct hotspot_code_heap heaps[JIT_HOTSPOT_HEAPS];
	__u64 interpreter, interpreter_size, call_stub_return;
	struct {
		__s16 caller_sp, method, bytecode;
	} frame;
	__u16 block_size, frame_size, compile_id, original_pc;
	struct {
		__u16 pointer, offset;
	} deopt_handlers[2];
	/* From a method to the Symbol that has its class's name. */
	__u16 path_to_class_name[4];
	struct hotspot_symbol_layout symbol;
};

/* `head` is the first word of a Symbol, which has its length and a random number. */
static inline __u64 hotspot_symbol_length(struct hotspot_symbol_layout layout, __u64 head)
{
	return (__u16)(head >> layout.length % 8 * 8);
}

/* Tells a class from the next at its addresses. `tail` is the last 8 bytes of its name, or 0. */
static inline __u64 hotspot_class_mark(struct hotspot_symbol_layout layout, __u64 head, __u64 tail)
{
	return (head & ~(0xffffULL << layout.references % 8 * 8)) * 0x9e3779b97f4a7c15 + tail;
}

/* Above the pointer in the first word of a frame of V8, these bits tell its script from others. */
#define V8_SCRIPT_MARK_SHIFT 48
#define V8_SCRIPT_MARKS 0xfff

/* Never 0. The id is a small integer, which is the upper half of its word. */
static inline __u64 v8_script_mark(__u64 id)
{
	return (id >> 32) % V8_SCRIPT_MARKS + 1;
}

/* Offsets count from a tagged pointer, and those of a frame from its frame pointer. */
struct v8_walk_layout {
	struct {
		__s16 marker, function, bytecode, bytecode_offset;
	} frame;
	__s16 shared_info;	  /* in a function */
	__s16 name, script;	  /* in that */
	__s16 script_id;	  /* in the script */
	__s16 map, instance_type; /* in any object, and in its map */
	__u16 type_of_bytecode;
};

struct jit_program {
	__u64 kind; /* enum jit_kind */
	union {
		struct hotspot_walk_layout hotspot;
		struct v8_walk_layout v8;
	};
};

/* `exec` is procfs_layout(), so an exec loses the description at once. */
static inline __u64 jit_key(__u64 exec, __u32 pid)
{
	return exec * 0x9e3779b97f4a7c15 + pid;
}
