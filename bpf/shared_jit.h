/* What a walk in BPF is told of a runtime that keeps its frames on the native stack. */
#pragma once

#include <linux/types.h>

enum {
	JIT_MAX_PROGRAMS = 1024,
	HOTSPOT_MAX_HEAPS = 3,
	HOTSPOT_HEADER_SIZE = 256, /* covers all that is read of a blob */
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

/* Offsets of fields are by the class that they are in, and slots count words from a frame pointer.
 */
struct hotspot_walk_layout {
	struct hotspot_code_heap heaps[HOTSPOT_MAX_HEAPS];
	__u64 interpreter, interpreter_size;
	__u64 call_stub_return, return_barrier;
	__s16 sender_sp_slot, method_slot, bytecode_slot;
	__u16 block_header_size;
	struct {
		__u16 frame_size, header_size;
		__u16 header_size_of_nmethod; /* tells those from other blobs */
	} blob;
	struct {
		__u16 compile_id, original_pc;
		__u16 deoptimisers[2];
		__u16 are_deoptimisers_offsets; /* from the blob, and else addresses */
	} nmethod;
	/* From a method to the name of its class. */
	__u16 path_to_class_name[4];
};

/* Offsets count from a tagged pointer, and those of a frame from its frame pointer. */
struct v8_walk_layout {
	struct {
		__s16 marker, function, bytecode, bytecode_offset;
	} frame;
	__s16 shared_info;	  /* in a function */
	__s16 name, script;	  /* in that */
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
