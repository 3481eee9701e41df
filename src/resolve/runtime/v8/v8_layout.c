#include "resolve/runtime/v8/v8_layout.h"

#include "base/alloc.h"

/* The major version of the V8 in each Node. A release of Node keeps one V8 for life. */
enum {
	NODE_18 = 10,
	NODE_20 = 11,
	NODE_22 = 12,
	NODE_24 = 13,
};

struct reading {
	const struct v8_constants *constants;
	const char *missing; /* the first constant that is absent, or makes no sense */
};

static bool is_known_version(const struct v8_constants *constants)
{
	static const int32_t minors[] = {
		[NODE_18] = 2, [NODE_20] = 3, [NODE_22] = 4, [NODE_24] = 6
	};

	return constants->major >= NODE_18 && constants->major <= NODE_24 &&
	       constants->minor == minors[constants->major];
}

static bool is_since(const struct reading *reading, int32_t version)
{
	return reading->constants->major >= version;
}

static int32_t within(struct reading *reading, const char *name, int32_t least, int32_t most)
{
	int32_t value;

	if (reading->constants->find(reading->constants->context, name, &value) && value >= least &&
	    value <= most)
		return value;
	reading->missing = reading->missing ?: name;
	return least;
}

static int32_t number(struct reading *reading, const char *name)
{
	return within(reading, name, 0, UINT16_MAX);
}

/* An offset in an object. */
static int32_t field(struct reading *reading, const char *name)
{
	return within(reading, name, V8_WORD, V8_OBJECT_HEAD - V8_WORD);
}

static int32_t slot(struct reading *reading, const char *name)
{
	return within(reading, name, -V8_OBJECT_HEAD, -V8_WORD);
}

static void find_frames(struct reading *reading, struct v8_layout *layout)
{
	layout->frame = (struct v8_frame_layout){
		slot(reading, "off_fp_context"),
		slot(reading, "off_fp_function"),
		slot(reading, "off_fp_bytecode_array"),
		slot(reading, "off_fp_bytecode_offset"),
		field(reading, "class_JSFunction__shared__SharedFunctionInfo"),
	};
	layout->wasm_frame_type = number(reading, "frametype_WasmFrame");
	layout->wasm_import_frame_type = number(reading, "frametype_WasmToJsFrame");
}

static void find_types(struct reading *reading, struct v8_layout *layout)
{
	typeof(layout->types) *types = &layout->types;

	types->map = number(reading, "type_Map__MAP_TYPE");
	types->first_nonstring = number(reading, "FirstNonstringType");
	types->oddball = number(reading, "type_Oddball__ODDBALL_TYPE");
	types->debug_info = number(reading, "type_DebugInfo__DEBUG_INFO_TYPE");
	types->byte_array = number(reading, "type_ByteArray__BYTE_ARRAY_TYPE");
	types->trusted_byte_array =
		is_since(reading, NODE_22)
			? number(reading, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE")
			: types->byte_array;
	types->bytecode = number(reading, "type_BytecodeArray__BYTECODE_ARRAY_TYPE");
	types->code = number(reading, "type_Code__CODE_TYPE");
	types->instructions =
		is_since(reading, NODE_20)
			? number(reading, "type_InstructionStream__INSTRUCTION_STREAM_TYPE")
			: types->code;
	types->shared = number(reading, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
	types->shared_wrapper = is_since(reading, NODE_24)
					? number(reading, "type_SharedFunctionInfoWrapper__SHARED_"
							  "FUNCTION_INFO_WRAPPER_TYPE")
					: INT32_MAX;
	types->scope_info = number(reading, "type_ScopeInfo__SCOPE_INFO_TYPE");
	types->script = number(reading, "type_Script__SCRIPT_TYPE");
	types->feedback_cell = number(reading, "type_FeedbackCell__FEEDBACK_CELL_TYPE");
	types->feedback_vector = number(reading, "type_FeedbackVector__FEEDBACK_VECTOR_TYPE");
	types->interpreter_data = number(reading, "type_InterpreterData__INTERPRETER_DATA_TYPE");

	layout->map_type = field(reading, "class_Map__instance_type__uint16_t");
	layout->array_length = field(reading, "class_FixedArrayBase__length__SMI");
	layout->array_data = field(reading, "class_FixedArray__data__uintptr_t");
}

static void find_strings(struct reading *reading, struct v8_layout *layout)
{
	layout->string = (typeof(layout->string)){
		.length = field(reading, "class_String__length__int32_t"),
		.characters = field(reading, "class_SeqOneByteString__chars__char"),
		.first = field(reading, "class_ConsString__first__String"),
		.second = field(reading, "class_ConsString__second__String"),
		.parent = field(reading, "class_SlicedString__parent__String"),
		.offset = field(reading, "class_SlicedString__offset__SMI"),
		.actual = field(reading, "class_ThinString__actual__String"),
		.external_data = field(reading, "class_ExternalString__resource__Object") + V8_WORD,
		.shape_mask = number(reading, "StringRepresentationMask"),
		.sequential = number(reading, "SeqStringTag"),
		.cons = number(reading, "ConsStringTag"),
		.sliced = number(reading, "SlicedStringTag"),
		.thin = number(reading, "ThinStringTag"),
		.external = number(reading, "ExternalStringTag"),
		.one_byte = number(reading, "OneByteStringTag"),
	};
}

static void find_functions(struct reading *reading, struct v8_layout *layout)
{
	layout->shared.script = field(
		reading, is_since(reading, NODE_22)
				 ? "class_SharedFunctionInfo__script__Tagged_HeapObject_"
				 : "class_SharedFunctionInfo__script_or_debug_info__HeapObject");
	/* The name of its constant changes with each version. The outer scope lies between. */
	layout->shared.scope_info = layout->shared.script - 2 * V8_WORD;
	layout->shared.data = V8_WORD;
	layout->debug_info_script = 3 * V8_WORD; /* after its function and the debugger's hints */
	layout->cell_value = V8_WORD;
	layout->vector_shared = 3 * V8_WORD; /* after two words of counters */
	layout->interpreter_bytecode = V8_WORD;

	layout->scope.local_count = within(reading, "scopeinfo_idx_ncontextlocals", 1, 8);
	layout->scope.first_variable = within(reading, "scopeinfo_idx_first_vars", 1, 8);
	layout->scope.positions = is_since(reading, NODE_24) ? layout->scope.local_count + 1 : 0;
	layout->scope.are_flags_raw = is_since(reading, NODE_24);
	layout->scope.module_type = is_since(reading, NODE_24)	 ? 5
				    : is_since(reading, NODE_22) ? 3
								 : -1;

	layout->script.source = field(reading, "class_Script__source__Object");
	layout->script.name = field(reading, "class_Script__name__Object");
	layout->script.line_offset = layout->script.name + V8_WORD;
	layout->script.id = field(reading, "class_Script__line_ends__Object") + V8_WORD;

	layout->bytecode.data = field(reading, "class_BytecodeArray__data__uintptr_t");
	layout->bytecode.positions =
		is_since(reading, NODE_22)
			? field(reading, "class_BytecodeArray__wrapper__Tagged_BytecodeWrapper_") +
				  V8_WORD
			: layout->array_data + 2 * V8_WORD; /* after constants and handlers */
}

static void find_code(struct reading *reading, struct v8_layout *layout)
{
	typeof(layout->code) *code = &layout->code;

	if (is_since(reading, NODE_22)) {
		code->instructions =
			field(reading, "class_Code__instruction_stream__Tagged_InstructionStream_");
		code->positions =
			field(reading, "class_Code__wrapper__Tagged_CodeWrapper_") - V8_WORD;
		code->flags = field(reading, "class_Code__flags__uint32_t");
		code->size = field(reading, "class_Code__instruction_size__int");
	} else if (is_since(reading, NODE_20)) {
		/* Next come the instructions, their address, a word of flags and their size. */
		code->positions = field(reading, "class_Code__source_position_table__ByteArray");
		code->instructions = code->positions + V8_WORD;
		code->flags = code->instructions + 2 * V8_WORD;
		code->size = code->flags + V8_WORD;
	} else {
		code->flags = field(reading, "class_Code__flags__uint32_t");
		code->size = field(reading, "class_Code__instruction_size__int");
		code->positions = code->size - 2 * V8_WORD; /* its data container lies between */
	}
	code->data = code->positions - V8_WORD;
	code->kind_mask = number(reading, "CodeKindFieldMask");
	code->baseline_kind = number(reading, "CodeKindBaseline");
	within(reading, "CodeKindFieldShift", 0, 0);

	layout->has_relocations_in_code = !is_since(reading, NODE_22);
	layout->relocations = is_since(reading, NODE_22) ? 2 * V8_WORD : V8_WORD;
	layout->safepoint_count = is_since(reading, NODE_24) ? sizeof(uint32_t) : 0;
	layout->instructions_code = code->instructions ? V8_WORD : 0;
	layout->instructions_start =
		within(reading,
		       code->instructions ? "class_InstructionStream__instruction_start__uintptr_t"
					  : "class_Code__instruction_start__uintptr_t",
		       V8_WORD, V8_OBJECT_HEAD);
}

static void find_optimised(struct reading *reading, struct v8_layout *layout)
{
	typeof(layout->optimised) *optimised = &layout->optimised;

	/* Node 18 does not export them, and has them where 20 does. */
	if (is_since(reading, NODE_20)) {
		optimised->literals = within(reading, "DeoptimizationDataLiteralArrayIndex", 0, 10);
		optimised->id = within(reading, "DeoptimizationDataOptimizationIdIndex", 0, 10);
	} else {
		optimised->literals = 2;
		optimised->id = 5;
	}
	optimised->loop_entry = optimised->literals + 1;
	optimised->shared = optimised->id + 1;
	optimised->inlinings = optimised->id + 2;
	optimised->first_exit = optimised->id + 3;
	optimised->translations = 0;
	/* After two counts, each exit has an offset in bytecode, a translation and an address. */
	optimised->first_translation = optimised->first_exit + 4;
	optimised->exit_stride = 3;
}

char *v8_layout_find(const struct v8_constants *constants, struct v8_layout *layout)
{
	struct reading reading = { .constants = constants };

	if (!is_known_version(constants))
		return xasprintf(
			"it has V8 %d.%d, and functop reads only that of " V8_NODE_VERSIONS,
			constants->major, constants->minor);
	if (number(&reading, "TaggedSize") != V8_WORD && !reading.missing)
		return xstrdup("its V8 was built with compressed pointers");
	find_frames(&reading, layout);
	find_types(&reading, layout);
	find_strings(&reading, layout);
	find_functions(&reading, layout);
	find_code(&reading, layout);
	find_optimised(&reading, layout);
	return reading.missing ? xasprintf("its constant v8dbg_%s is missing or out of range",
					   reading.missing)
			       : NULL;
}
