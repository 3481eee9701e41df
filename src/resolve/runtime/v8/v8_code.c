#include "resolve/runtime/v8/v8_code.h"

#include "resolve/runtime/v8/v8_exits.h"

enum {
	PAGE = 4096,
	CODE_ALIGNMENT = 32,
	/* How far the start of its object may be from an instruction. */
	LARGEST_CODE = 1 << 20,
	LONGEST_BASELINE_PROLOGUE = 64,
	MOST_INLININGS = 4096,
	/* A SourcePosition, and the index of the callee among the literals. */
	INLINING_SIZE = 16,
	/* The first kinds of code have kept their numbers. */
	KIND_BUILTIN = 2,
	KIND_REGEXP = 3,
};

/* In Node 18 these are one and the same. */
struct code_objects {
	struct v8_object holder, code;
};

static void add_mark(struct v8_code *code, uint64_t address, const void *bytes, size_t size)
{
	struct v8_mark *mark = &code->marks[code->mark_count++];

	*mark = (struct v8_mark){ address, .size = MIN(size, sizeof(mark->bytes)) };
	memcpy(mark->bytes, bytes, mark->size);
}

/* From its start, up to and with the field at `last`. */
static void mark_object(struct v8_code *code, const struct v8_object *object, int32_t last)
{
	add_mark(code, object->address, object->bytes, (size_t)last + V8_WORD);
}

static void mark_word(struct v8_code *code, uint64_t address, uint64_t word)
{
	add_mark(code, address, &word, sizeof(word));
}

/* A page that has been given back may read as zeros. A moved object has its new address for a map.
 */
static bool is_vacated(const struct v8_mark *mark, const uint8_t *now)
{
	static const uint8_t zeros[V8_LONGEST_MARK];

	return !memcmp(now, zeros, mark->size) ||
	       (now[0] != mark->bytes[0] && now[0] % V8_WORD == 0 &&
		!memcmp(now + V8_WORD, mark->bytes + V8_WORD, mark->size - V8_WORD));
}

enum v8_code_state v8_code_check(const struct v8_code *code, struct v8_heap *heap)
{
	uint8_t now[V8_MOST_MARKS][V8_LONGEST_MARK] = { 0 };
	struct memory_piece pieces[V8_MOST_MARKS] = { 0 };

	for (size_t i = 0; i < code->mark_count; i++)
		pieces[i] = (struct memory_piece){ code->marks[i].address, now[i],
						   .size = code->marks[i].size };
	process_memory_gather(&heap->memory, pieces, code->mark_count);
	if (!pieces[0].is_read || is_vacated(&code->marks[0], now[0]))
		return V8_VACATED;
	for (size_t i = 0; i < code->mark_count; i++)
		if (!pieces[i].is_read || memcmp(now[i], code->marks[i].bytes, pieces[i].size) != 0)
			return V8_CHANGED;
	return V8_UNCHANGED;
}

/* The collector overwrites only the first word of an object that it moves. */
uint64_t v8_closure_shared(struct v8_heap *heap, uint64_t closure)
{
	uint64_t field = v8_address(closure) + (uint64_t)heap->layout->frame.function_shared;

	return v8_is_pointer(closure) ? process_memory_number(&heap->memory, field, V8_WORD) : 0;
}

static uint64_t feedback_shared(struct v8_heap *heap, uint64_t feedback)
{
	const struct v8_layout *layout = heap->layout;
	struct v8_object object;

	if (v8_heap_read(heap, feedback, &object) == layout->types.feedback_cell)
		v8_heap_read(heap, v8_field(&object, layout->cell_value), &object);
	return object.type == layout->types.feedback_vector
		       ? v8_field(&object, layout->vector_shared)
		       : 0;
}

static uint64_t if_owner(struct v8_heap *heap, uint64_t pointer, uint64_t bytecode,
			 struct v8_object *shared)
{
	v8_heap_read(heap, pointer, shared);
	return bytecode && v8_function_bytecode(heap, shared) == bytecode ? pointer : 0;
}

uint64_t v8_code_find_owner(struct v8_heap *heap, uint64_t bytecode, struct v8_leads leads,
			    struct v8_object *shared)
{
	uint64_t owner = if_owner(heap, leads.shared, bytecode, shared);

	if (!owner)
		owner = if_owner(heap, feedback_shared(heap, leads.feedback), bytecode, shared);
	return owner ?: if_owner(heap, v8_closure_shared(heap, leads.closure), bytecode, shared);
}

static uint64_t element_address(const struct v8_heap *heap, const struct v8_object *array,
				int32_t index)
{
	return array->address + (uint64_t)(heap->layout->array_data + index * V8_WORD);
}

static struct cursor cursor_of(const byte_vec *bytes)
{
	return cursor_over(bytes->items, bytes->count);
}

static v8_position_vec read_positions(struct v8_heap *heap, uint64_t pointer)
{
	byte_vec table = v8_heap_bytes(heap, pointer);
	v8_position_vec positions = v8_positions_decode(cursor_of(&table));

	vec_free(&table);
	return positions;
}

/* The script of the code's own function, and then that of each inlined callee. */
typedef VEC(const struct v8_script *) script_vec;

static struct v8_line line_of(const script_vec *scripts, struct v8_position position)
{
	size_t index = (size_t)position.inlining + 1;

	return (struct v8_line){ .inlining = position.inlining,
				 .line = index < scripts->count
						 ? v8_script_line(scripts->items[index],
								  position.source)
						 : 0 };
}

/* It frees the positions. */
static void add_lines(struct v8_code *code, v8_position_vec positions, const script_vec *scripts)
{
	vec_foreach(entry, &positions) {
		struct v8_line line = line_of(scripts, entry->position);

		line.offset = entry->offset;
		if (!code->lines.count || vec_last(&code->lines)->line != line.line ||
		    vec_last(&code->lines)->inlining != line.inlining)
			vec_push(&code->lines, line);
	}
	vec_free(&positions);
}

/* Returns its script, or NULL if `code->bytecode` stays without a function. */
static const struct v8_script *adopt_owner(struct v8_code *code, struct v8_functions *functions,
					   struct v8_leads leads)
{
	struct v8_object shared;
	uint64_t owner = v8_code_find_owner(&functions->heap, code->bytecode, leads, &shared);
	struct v8_function function =
		owner ? v8_function_read(functions, &shared) : (struct v8_function){ 0 };

	if (!function.name.id)
		return NULL;
	code->shared = owner;
	code->function = function.name;
	code->script_id = function.script_id;
	code->is_debugged = function.is_debugged;
	code->identity = hash_mix(function.name.id, function.script_id);
	/* The next script may well have each of its objects where this one's are. */
	mark_word(code, function.script_id_address, function.script_id);
	/* Or all but the script itself, whose old id is then still in its place. */
	mark_object(code, &shared, functions->heap.layout->shared.script);
	return function.script;
}

bool v8_code_read_bytecode(struct v8_code *code, struct v8_functions *functions, uint64_t bytecode,
			   struct v8_leads leads)
{
	struct v8_heap *heap = &functions->heap;
	const struct v8_layout *layout = heap->layout;
	struct v8_object array;

	code->kind = V8_BYTECODE;
	code->start = code->bytecode = bytecode;

	if (v8_heap_read(heap, bytecode, &array) != layout->types.bytecode)
		return false;
	code->size = (uint32_t)v8_integer(v8_field(&array, layout->array_length));
	mark_object(code, &array, layout->bytecode.positions);

	const struct v8_script *script = adopt_owner(code, functions, leads);
	if (!script)
		return false;
	add_lines(code, read_positions(heap, v8_field(&array, layout->bytecode.positions)),
		  &(script_vec){ &script, 1, 1 });
	return true;
}

static void read_baseline(struct v8_code *code, struct v8_functions *functions,
			  const struct v8_object *object, const struct v8_bytecode_sizes *sizes,
			  struct v8_leads leads)
{
	struct v8_heap *heap = &functions->heap;
	const struct v8_layout *layout = heap->layout;
	struct v8_object array;

	code->bytecode = v8_field(object, layout->code.data);
	if (v8_heap_read(heap, code->bytecode, &array) == layout->types.interpreter_data) {
		code->bytecode = v8_field(&array, layout->interpreter_bytecode);
		v8_heap_read(heap, code->bytecode, &array);
	}

	const struct v8_script *script = adopt_owner(code, functions, leads);
	code->is_incomplete = !script;
	if (!script)
		return;

	byte_vec lengths = v8_heap_bytes(heap, v8_field(object, layout->code.positions));
	byte_vec bytecode =
		v8_heap_copy(heap, array.address + (uint64_t)layout->bytecode.data,
			     (uint32_t)v8_integer(v8_field(&array, layout->array_length)));
	v8_position_vec positions =
		read_positions(heap, v8_field(&array, layout->bytecode.positions));
	add_lines(code,
		  v8_positions_of_baseline(&positions, cursor_of(&bytecode), cursor_of(&lengths),
					   sizes),
		  &(script_vec){ &script, 1, 1 });
	vec_free(&positions);
	vec_free(&bytecode);
	vec_free(&lengths);
}

/* Later versions keep it in a wrapper, as its first field. */
static struct v8_function read_wrapped(struct v8_functions *functions, uint64_t *pointer)
{
	struct v8_heap *heap = &functions->heap;
	struct v8_object shared;

	if (v8_heap_read(heap, *pointer, &shared) == heap->layout->types.shared_wrapper)
		v8_heap_read(heap, *pointer = v8_field(&shared, V8_WORD), &shared);
	return v8_function_read(functions, &shared);
}

static void read_inlinings(struct v8_code *code, struct v8_functions *functions,
			   const struct v8_object *data, script_vec *scripts, v8_call_vec *calls)
{
	struct v8_heap *heap = &functions->heap;
	const struct v8_layout *layout = heap->layout;
	byte_vec table =
		v8_heap_bytes(heap, v8_heap_element(heap, data, layout->optimised.inlinings));
	struct cursor entries = cursor_of(&table);
	struct v8_object literals = { .type = V8_NO_TYPE };

	if (table.count)
		v8_heap_read(heap, v8_heap_element(heap, data, layout->optimised.literals),
			     &literals);
	for (size_t i = 0; i < MIN(table.count / INLINING_SIZE, MOST_INLININGS); i++) {
		struct v8_position call = v8_position_unpack(cursor_u64(&entries));
		int32_t literal = (int32_t)cursor_u64(&entries);
		uint64_t shared =
			literal < 0 ? code->shared : v8_heap_element(heap, &literals, literal);
		struct v8_function callee = read_wrapped(functions, &shared);

		vec_push(&code->inlinings, { .callee = callee.name });
		vec_push(scripts, callee.script);
		vec_push(calls, call);
		code->is_incomplete |= !callee.name.id;
	}
	vec_free(&table);
}

static v8_position_vec read_own_positions(struct v8_heap *heap, uint64_t pointer)
{
	struct v8_object shared, bytecode;

	v8_heap_read(heap, pointer, &shared);
	v8_heap_read(heap, v8_function_bytecode(heap, &shared), &bytecode);
	return read_positions(heap, v8_field(&bytecode, heap->layout->bytecode.positions));
}

/* Maglev loses its place in the source when it enters a running loop, but not in the bytecode. */
static void correct_exits(const struct v8_code *code, struct v8_heap *heap,
			  const struct v8_object *data, struct v8_exits *exits, v8_call_vec *calls)
{
	const typeof(heap->layout->optimised) *layout = &heap->layout->optimised;

	if (v8_integer(v8_heap_element(heap, data, layout->loop_entry)) < 0)
		return;

	byte_vec translations =
		v8_heap_bytes(heap, v8_heap_element(heap, data, layout->translations));
	v8_position_vec own = read_own_positions(heap, code->shared);
	byte_vec entries =
		v8_heap_copy(heap, element_address(heap, data, layout->first_translation),
			     exits->positions.count * (size_t)layout->exit_stride * V8_WORD);
	struct cursor entry = cursor_of(&entries);
	for (size_t i = 0; entries.count && i < exits->positions.count; i++) {
		int32_t offset = v8_exits_outermost_offset(cursor_of(&translations),
							   v8_integer(cursor_u64(&entry)));
		size_t before = offset < 0 ? 0 : vec_count_up_to(&own, offset, offset);

		if (before)
			v8_exits_correct(exits, i, own.items[before - 1].position.source, calls);
		cursor_take(&entry, (uint64_t)(layout->exit_stride - 1) * V8_WORD);
	}
	vec_free(&entries);
	vec_free(&own);
	vec_free(&translations);
}

static v8_position_vec place_optimised(const struct v8_code *code, struct v8_heap *heap,
				       const struct code_objects *objects,
				       const struct v8_object *data, v8_call_vec *calls)
{
	const struct v8_layout *layout = heap->layout;
	v8_position_vec positions =
		read_positions(heap, v8_field(&objects->code, layout->code.positions));
	byte_vec relocations = v8_heap_bytes(
		heap, v8_field(layout->has_relocations_in_code ? &objects->code : &objects->holder,
			       layout->relocations));
	struct v8_exits exits = v8_exits_decode(
		cursor_of(&relocations), cursor_of(&code->instructions),
		v8_integer(v8_heap_element(heap, data, layout->optimised.first_exit)));

	if (positions.count) {
		v8_exits_place_side_paths(&exits, &positions);
	} else {
		/* The size of what follows the instructions is next to theirs. */
		uint32_t size = (uint32_t)(v8_field(&objects->code, layout->code.size) >> 32);
		byte_vec safepoints = v8_heap_copy(heap, code->start + code->size, size);

		correct_exits(code, heap, data, &exits, calls);
		positions = v8_exits_place_maglev(&exits, cursor_of(&safepoints),
						  (size_t)layout->safepoint_count, calls);
		vec_free(&safepoints);
	}
	v8_exits_finish(&exits, &positions);
	vec_free(&relocations);
	return positions;
}

static void read_optimised(struct v8_code *code, struct v8_functions *functions,
			   const struct code_objects *objects)
{
	struct v8_heap *heap = &functions->heap;
	const struct v8_layout *layout = heap->layout;
	struct v8_object data;
	script_vec scripts = { 0 };
	v8_call_vec calls = { 0 };

	v8_heap_read(heap, v8_field(&objects->code, layout->code.data), &data);
	code->shared = v8_heap_element(heap, &data, layout->optimised.shared);

	struct v8_function function = read_wrapped(functions, &code->shared);
	code->is_incomplete = !function.name.id;
	if (code->is_incomplete)
		return;

	/* No two compilations in one thread's heap have the same. */
	uint64_t id = v8_heap_element(heap, &data, layout->optimised.id);
	mark_word(code, element_address(heap, &data, layout->optimised.id), id);
	code->function = function.name;
	code->script_id = function.script_id;
	code->is_debugged = function.is_debugged;
	code->identity = hash_mix(function.name.id, id);
	vec_push(&scripts, function.script);
	read_inlinings(code, functions, &data, &scripts, &calls);
	add_lines(code, place_optimised(code, heap, objects, &data, &calls), &scripts);
	for (size_t i = 0; i < calls.count; i++)
		code->inlinings.items[i].call = line_of(&scripts, calls.items[i]);
	vec_free(&calls);
	vec_free(&scripts);
}

/* The nearest object with instructions that starts before `address`, or 0. */
static uint64_t find_instructions(struct v8_heap *heap, uint64_t address)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t next = address - address % CODE_ALIGNMENT - (uint64_t)layout->instructions_start;
	uint8_t page[PAGE];

	while (address - next < LARGEST_CODE) {
		uint64_t start = next - next % PAGE, map;

		if (!process_memory_read(&heap->memory, start, page, next - start + V8_WORD))
			break;
		for (; next - start < PAGE; next -= CODE_ALIGNMENT) {
			memcpy(&map, page + (next - start), sizeof(map));
			if (v8_is_pointer(map) &&
			    v8_heap_type(heap, map) == layout->types.instructions)
				return next;
		}
	}
	return 0;
}

/* Reads the Code that describes the instructions at `address`, and notes where they are. */
static bool find_code(struct v8_code *code, struct v8_heap *heap, uint64_t address,
		      struct code_objects *objects)
{
	const struct v8_layout *layout = heap->layout;
	struct v8_object *object = &objects->code;
	uint64_t holder = find_instructions(heap, address);

	if (!holder || v8_heap_read(heap, holder | 1, object) != layout->types.instructions)
		return false;
	objects->holder = *object;
	if (layout->code.instructions) {
		mark_object(code, object, layout->instructions_code);
		v8_heap_read(heap, v8_field(object, layout->instructions_code), object);
		if (object->type != layout->types.code ||
		    v8_field(object, layout->code.instructions) != (holder | 1))
			return false;
	}
	mark_object(code, object, layout->code.positions);
	code->start = holder + (uint64_t)layout->instructions_start;
	code->size = (uint32_t)v8_field(object, layout->code.size);
	return address - code->start < code->size && code->size <= LARGEST_MEMORY_READ;
}

/* V8 puts a copy within reach of short calls from its compiled code, at the start of a page. */
static bool find_builtins(struct v8_code *code, struct v8_heap *heap,
			  const struct v8_builtins *builtins, uint64_t address)
{
	size_t count = builtins->code.count / PAGE + 1;
	struct memory_piece *pieces = xcalloc(count, sizeof(*pieces));
	uint8_t *starts = xcalloc(count, V8_LONGEST_MARK);

	*code = (struct v8_code){ V8_BUILTINS, .size = builtins->code.count };
	for (size_t i = 0; i < count; i++)
		pieces[i] = (struct memory_piece){ address - address % PAGE - i * PAGE,
						   starts + i * V8_LONGEST_MARK,
						   .size = V8_LONGEST_MARK };
	process_memory_gather(&heap->memory, pieces, count);
	for (size_t i = 0; i < count && pieces[i].is_read && !code->start; i++)
		if (!memcmp(pieces[i].into, builtins->code.items, V8_LONGEST_MARK))
			code->start = pieces[i].address;
	add_mark(code, code->start, builtins->code.items, V8_LONGEST_MARK);
	free(starts);
	free(pieces);
	return code->start && address - code->start < code->size;
}

static enum v8_code_kind kind_of(const struct v8_layout *layout, const struct v8_object *object)
{
	int32_t kind = (int32_t)v8_field(object, layout->code.flags) & layout->code.kind_mask;

	if (kind >= layout->code.baseline_kind)
		return kind == layout->code.baseline_kind ? V8_BASELINE : V8_OPTIMISED;
	return kind == KIND_BUILTIN  ? V8_TRAMPOLINE
	       : kind == KIND_REGEXP ? V8_REGEXP
				     : V8_OTHER_CODE;
}

bool v8_code_read_machine(struct v8_code *code, struct v8_functions *functions,
			  const struct v8_builtins *builtins, uint64_t address,
			  struct v8_leads leads)
{
	struct v8_heap *heap = &functions->heap;
	struct code_objects objects;

	if (!find_code(code, heap, address, &objects))
		return find_builtins(code, heap, builtins, address);
	code->kind = kind_of(heap->layout, &objects.code);
	code->instructions =
		v8_heap_copy(heap, code->start,
			     code->kind == V8_BASELINE ? MIN(code->size, LONGEST_BASELINE_PROLOGUE)
						       : code->size);
	if (code->kind == V8_BASELINE)
		read_baseline(code, functions, &objects.code, &builtins->bytecode_sizes, leads);
	if (code->kind == V8_OPTIMISED)
		read_optimised(code, functions, &objects);
	return true;
}

size_t v8_code_bytes(const struct v8_code *code)
{
	return sizeof(*code) + code->instructions.capacity +
	       code->lines.capacity * vec_item_size(&code->lines) +
	       code->inlinings.capacity * vec_item_size(&code->inlinings);
}

void v8_code_free(struct v8_code *code)
{
	vec_free(&code->lines);
	vec_free(&code->inlinings);
	vec_free(&code->instructions);
}
