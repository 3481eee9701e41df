/* Where one build of V8 keeps what functop reads. Offsets in an object are from its true start. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define V8_NODE_VERSIONS "Node 18, 20, 22 and 24"

enum {
	V8_WORD = 8,
	/* All the fields that are named here lie within this many bytes. */
	V8_OBJECT_HEAD = 128,
};

/* All that it takes to get a frame's words, for a walk in BPF too. */
struct v8_frame_layout {
	/* From the frame pointer. A typed frame has a marker, which is even, for a context. */
	int32_t context, function, bytecode, bytecode_offset;
	int32_t function_shared; /* in a JSFunction */
};

struct v8_layout {
	struct v8_frame_layout frame;
	int32_t wasm_frame_type, wasm_import_frame_type;

	struct {
		int32_t map, first_nonstring, oddball, debug_info, byte_array, trusted_byte_array,
			bytecode, code;
		int32_t instructions; /* what holds machine code: at first, the Code itself */
		int32_t shared, shared_wrapper, scope_info, script, feedback_cell, feedback_vector,
			interpreter_data;
	} types;
	int32_t map_type, array_length, array_data;

	struct {
		int32_t length, characters, first, second, parent, offset, actual, external_data;
		int32_t shape_mask, sequential, cons, sliced, thin, external, one_byte;
	} string;

	struct {
		int32_t data, scope_info, script;
	} shared;
	int32_t debug_info_script, cell_value, vector_shared, interpreter_bytecode;

	/* These count words from the flags. */
	struct {
		int32_t local_count, first_variable;
		int32_t positions;   /* 0 if they follow the names */
		int32_t module_type; /* of scopes with one more word before the variables; or -1 */
		bool are_flags_raw;  /* rather than a small integer */
	} scope;

	struct {
		int32_t source, name, line_offset, id;
	} script;

	struct {
		int32_t positions, data;
	} bytecode;

	/* `data` and `positions` hold the bytecode and its offsets in baseline code. */
	struct {
		int32_t data, positions, flags, size;
		int32_t instructions; /* 0 if they follow the Code */
		int32_t kind_mask, baseline_kind;
	} code;
	int32_t instructions_code, instructions_start;
	int32_t relocations; /* in the instructions since Node 22, and before that in the Code */
	bool has_relocations_in_code;
	int32_t safepoint_count; /* in the header of Maglev's table */

	/* Indices in the deoptimisation data. */
	struct {
		int32_t translations, literals, loop_entry, id, shared, inlinings, first_exit;
		int32_t first_translation, exit_stride; /* of the entries for each exit */
	} optimised;
};

struct v8_constants {
	/* `name` is without its prefix v8dbg_. */
	bool (*find)(void *context, const char *name, int32_t *value);
	void *context;
	int32_t major, minor;
};

/* Returns NULL, or why there is none, as a clause that the caller frees. */
char *v8_layout_find(const struct v8_constants *constants, struct v8_layout *layout);
