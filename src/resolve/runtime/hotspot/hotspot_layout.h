/* Where one JVM keeps its code, and the offsets that it takes to walk and name its frames. */
#pragma once

#include "bpf/shared_jit.h"

#include <stdbool.h>
#include <stdint.h>

enum {
	HOTSPOT_MOST_HEAPS = 4,
	HOTSPOT_LARGEST_HEADER = 512, /* of a blob, with its block's; and of what else is copied */
	HOTSPOT_FREE_SEGMENT = 0xff,
};

/*
 * A part of the code cache. Its map has a byte for each segment: 0 at the start of a block, and
 * else how many segments to go back towards that. A blob follows the block's header.
 */
struct hotspot_heap {
	uint64_t start, end, segment_map;
	uint32_t segment_shift;
};

/*
 * A place that an nmethod tells of: the pointer in its field `pointer`, plus the int in its field
 * `offset`. If the first is 0 it is the nmethod itself, and if the second is, nothing is added.
 */
struct hotspot_place {
	uint16_t pointer, offset;
};

/* Offsets are in bytes. */
struct hotspot_layout {
	uint32_t version; /* of Java, such as 21 */
	uint32_t heap_count;
	struct hotspot_heap heaps[HOTSPOT_MOST_HEAPS];
	uint64_t interpreter_start, interpreter_end;
	/* Where Java returns to C++. That frame keeps a frame pointer. */
	uint64_t call_stub_return;
	/*
	 * Where a virtual thread's outermost mounted frame returns if it has more in the heap. It
	 * is 0 before Java 21, and in a stripped JVM until a stack has shown it.
	 */
	uint64_t return_barrier;

	struct {
		uint16_t size, is_used;
	} block;
	struct {
		uint16_t name, size;
		uint16_t frame_size; /* an int: in words, with the return address */
		struct hotspot_place code;
	} blob;
	struct {
		uint16_t size, method, compile_id;
		/* An int: how far above sp a deoptimised frame has its true return address. */
		uint16_t original_pc;
		/* Such a frame returns to one of these. */
		struct hotspot_place deopt_handler, deopt_method_handle_handler;
		struct hotspot_place stubs, exception_handler;
		struct hotspot_place pcs, pcs_end, scopes, scopes_end, metadata, metadata_end;
	} nmethod;
	struct {
		uint16_t size, pc, scope;
	} pc_desc;
	/* From an interpreted frame's fp. Its caller's sp is not simply above it. */
	struct {
		int16_t caller_sp, method, bytecode;
	} frame;
	struct {
		uint16_t constant_part;
	} method;
	struct {
		uint16_t size, pool, words, flags, code_size, name;
	} const_method;
	struct {
		uint16_t size, holder;
		uint16_t source_file; /* if it is 0, the class has it */
	} pool;
	struct {
		uint16_t name, pool, source_file;
	} class;
	struct hotspot_symbol_layout symbol;
};

struct hotspot_tables;
struct process_memory;

/* Sets the version, and the offsets if it is a known one. The tables note what is missing. */
bool hotspot_layout_derive(struct hotspot_layout *layout, struct hotspot_tables *tables,
			   struct process_memory *memory);
/* Sets the addresses. Returns false if the JVM has not made its interpreter yet. */
bool hotspot_layout_locate(struct hotspot_layout *layout, struct hotspot_tables *tables,
			   struct process_memory *memory);

/* Or NULL. */
static inline const struct hotspot_heap *hotspot_heap_of(const struct hotspot_layout *layout,
							 uint64_t address)
{
	for (uint32_t i = 0; i < layout->heap_count; i++)
		if (address >= layout->heaps[i].start && address < layout->heaps[i].end)
			return &layout->heaps[i];
	return 0;
}

static inline bool hotspot_is_interpreter(const struct hotspot_layout *layout, uint64_t address)
{
	return address >= layout->interpreter_start && address < layout->interpreter_end;
}
