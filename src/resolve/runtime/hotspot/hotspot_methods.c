#include "resolve/runtime/hotspot/hotspot_methods.h"

#include "base/clock.h"
#include "resolve/runtime/hotspot/hotspot_streams.h"
#include "resolve/runtime/hotspot/hotspot_text.h"

/* An agent that redefines a class frees its methods without unloading it. */
#define LONGEST_TRUST (5 * SECOND)

enum {
	HAS_LINES = 1, /* in a ConstMethod's flags */
	LARGEST_LINE_TABLE = 1 << 17,
	LOCATION_SIZE = 2 * sizeof(struct map_entry),
};

struct known_class {
	const char *name, *source_file; /* the second may be NULL */
	uint64_t mark;
};

/* A method as it has been read. */
struct reading {
	uint64_t constant_part, pool;
	uint64_t size, flags, code_size, name_index;
	const struct known_class *class;
	char *name;
	byte_vec lines;
};

/* `constant_part` must be set. Returns a hash of it, or 0. */
static uint64_t read_shape(struct hotspot_vm *vm, uint64_t address, struct reading *reading)
{
	const typeof(vm->layout.const_method) *fields = &vm->layout.const_method;
	uint8_t copy[HOTSPOT_LARGEST_HEADER];
	uint64_t constant_part = 0;
	struct memory_piece pieces[] = {
		{ address + vm->layout.method.constant_part, &constant_part,
		  .size = sizeof(constant_part) },
		{ reading->constant_part, copy, .size = fields->size },
	};

	process_memory_gather(&vm->memory, pieces, ARRAY_SIZE(pieces));
	if (!pieces[1].is_read || constant_part != reading->constant_part)
		return 0;
	reading->pool = hotspot_field(copy, fields->size, fields->pool, sizeof(uint64_t));
	reading->size = sizeof(uint64_t) *
			hotspot_field(copy, fields->size, fields->words, sizeof(int32_t));
	reading->flags = hotspot_field(copy, fields->size, fields->flags, sizeof(uint16_t));
	reading->code_size = hotspot_field(copy, fields->size, fields->code_size, sizeof(uint16_t));
	reading->name_index = hotspot_field(copy, fields->size, fields->name, sizeof(uint16_t));
	if (reading->size < fields->size + reading->code_size)
		return 0;
	return hash_mix(hash_mix(hash_mix(constant_part, reading->pool), reading->size),
			pair_key((uint32_t)reading->code_size, (uint32_t)reading->name_index));
}

static uint64_t read_mark(struct hotspot_vm *vm, uint64_t symbol)
{
	struct hotspot_symbol_layout layout = vm->layout.symbol;
	uint64_t head = hotspot_vm_pointer(vm, symbol),
		 length = hotspot_symbol_length(layout, head);
	uint64_t tail = symbol + layout.body + length - sizeof(tail);

	return hotspot_class_mark(layout, head,
				  length < sizeof(tail) ? 0 : hotspot_vm_pointer(vm, tail));
}

static const struct known_class *read_class(struct hotspot_methods *methods, struct hotspot_vm *vm,
					    uint64_t address)
{
	const struct hotspot_layout *layout = &vm->layout;
	/* Not the method's pool: a linker of method handles has one of its own, without these. */
	uint64_t pool = hotspot_vm_pointer(vm, address + layout->class.pool);
	uint64_t index = process_memory_number(&vm->memory,
					       layout->pool.source_file
						       ? pool + layout->pool.source_file
						       : address + layout->class.source_file,
					       sizeof(uint16_t));
	uint64_t symbol = hotspot_vm_pointer(vm, address + layout->class.name),
		 mark = read_mark(vm, symbol);
	char *name = hotspot_vm_symbol(vm, symbol);
	char *source_file = hotspot_vm_pool_symbol(vm, pool, index);
	struct known_class *class = NULL;

	if (name && (source_file || !index)) {
		class = arena_alloc(&methods->class_arena, sizeof(*class));
		class->mark = mark;
		class->name = arena_text(&methods->class_arena, name);
		class->source_file = index ? arena_text(&methods->class_arena, source_file) : NULL;
		methods->size += sizeof(*class) + 2 * strlen(name);
	}
	free(name);
	free(source_file);
	return class;
}

static void forget_classes(struct hotspot_methods *methods)
{
	map_free(&methods->classes);
	arena_free(&methods->class_arena);
}

/* Only one that a stack has had since the last unloading is sure to last until the next. */
static const struct known_class *find_class(struct hotspot_methods *methods, struct hotspot_vm *vm,
					    uint64_t address, uint64_t time)
{
	uint64_t calm_since = hotspot_vm_calm_since(vm, time);

	if (calm_since != methods->classes_since)
		forget_classes(methods);
	methods->classes_since = calm_since;

	const struct known_class *class =
		map_pointer(&methods->classes, address) ?: read_class(methods, vm, address);
	if (class && calm_since <= time)
		map_insert(&methods->classes, address)->pointer = (void *)class;
	return class;
}

static bool read_names(struct hotspot_methods *methods, struct hotspot_vm *vm,
		       struct reading *reading, uint64_t time)
{
	const struct hotspot_layout *layout = &vm->layout;
	size_t used = layout->const_method.size + reading->code_size;
	uint64_t class, name;

	/* The table of lines follows the bytecodes, and others follow it. */
	vec_extend(&reading->lines,
		   reading->flags & HAS_LINES ? MIN(reading->size - used, LARGEST_LINE_TABLE) : 0);

	struct memory_piece pieces[] = {
		{ reading->pool + layout->pool.holder, &class, .size = sizeof(class) },
		{ reading->pool + layout->pool.size + reading->name_index * sizeof(name), &name,
		  .size = sizeof(name) },
		{ reading->constant_part + used, reading->lines.items,
		  .size = reading->lines.count },
	};
	process_memory_gather(&vm->memory, pieces, ARRAY_SIZE(pieces));
	if (!pieces[0].is_read || !pieces[1].is_read || !pieces[2].is_read)
		return false;
	reading->class = find_class(methods, vm, class, time);
	reading->name = hotspot_vm_symbol(vm, name);
	return reading->class && reading->name;
}

static struct hotspot_stream lines_in(const struct hotspot_vm *vm, const uint8_t *bytes,
				      size_t size)
{
	return (struct hotspot_stream){ cursor_over(bytes, size), vm->layout.version >= 20 };
}

static struct hotspot_method *create(struct hotspot_vm *vm, const struct reading *reading,
				     uint64_t shape)
{
	char *name = hotspot_text_function(reading->class->name, reading->name);
	char *path = hotspot_text_path(reading->class->name, reading->class->source_file);
	struct script_source source = { HOTSPOT_LANGUAGE, path, .name = name };
	size_t lines_size =
		hotspot_lines_span(lines_in(vm, reading->lines.items, reading->lines.count),
				   &source.first_line, &source.last_line);
	struct hotspot_method *method = xmalloc(sizeof(*method) + lines_size);

	*method = (struct hotspot_method){
		reading->constant_part + vm->layout.const_method.size,
		reading->class->mark,
		(uint32_t)reading->code_size,
		.runs_continuation = !strcmp(name, "jdk.internal.vm.Continuation.run"),
		.shape = shape,
		.alive_while = NEVER,
		.function = script_names_function(vm->names, source),
		.lines_size = lines_size,
	};
	method->identity = hash_mix(hash_mix(shape, method->class_mark), method->function.id);
	for (size_t i = 0; i < lines_size; i++)
		method->identity =
			hash_mix(method->identity, method->lines[i] = reading->lines.items[i]);
	free(name);
	free(path);
	return method;
}

static struct hotspot_method *read_method(struct hotspot_methods *methods, struct hotspot_vm *vm,
					  uint64_t address, uint64_t time)
{
	uint64_t now = clock_now();
	struct reading reading = { .constant_part = hotspot_vm_pointer(
					   vm, address + vm->layout.method.constant_part) };
	uint64_t shape = read_shape(vm, address, &reading);
	bool is_read = shape && read_names(methods, vm, &reading, time);
	uint64_t calm_since = hotspot_vm_calm_since(vm, NEVER);
	struct hotspot_method *method = NULL;

	if (is_read) {
		method = create(vm, &reading, shape);
		method->known_from = calm_since;
		method->checked_at = now;
	}
	free(reading.name);
	vec_free(&reading.lines);
	return method;
}

static void destroy(struct hotspot_method *method)
{
	if (method)
		map_free(&method->locations);
	free(method);
}

static bool is_unchanged(struct hotspot_vm *vm, uint64_t address, struct hotspot_method *method,
			 uint64_t time)
{
	if (time <= method->checked_at)
		return true;
	if (method->alive_while == NEVER || method->alive_while != hotspot_vm_calm_since(vm, time))
		return false;
	if (time - method->checked_at < LONGEST_TRUST)
		return true;

	uint64_t now = clock_now();
	struct reading reading = { .constant_part =
					   method->bytecodes - vm->layout.const_method.size };
	if (read_shape(vm, address, &reading) != method->shape)
		return false;
	method->checked_at = now;
	return true;
}

static struct hotspot_method *refresh(struct hotspot_methods *methods, struct hotspot_vm *vm,
				      uint64_t address, uint64_t time)
{
	struct hotspot_method *known = map_pointer(&methods->by_address, address);
	struct hotspot_method *fresh = read_method(methods, vm, address, time);

	if (vm->memory.failure) {
		destroy(fresh);
		return hotspot_vm_has_ended(vm) && known &&
				       known->alive_while == vm->watches.classes.calm_since
			       ? known
			       : NULL;
	}
	if (known && fresh && known->identity == fresh->identity) {
		known->checked_at = fresh->checked_at;
		destroy(fresh);
		return known;
	}
	destroy(known);
	map_remove(&methods->by_address, address);
	if (fresh) {
		map_insert(&methods->by_address, address)->pointer = fresh;
		methods->size += sizeof(*fresh) + fresh->lines_size;
	}
	return fresh;
}

struct hotspot_method *hotspot_methods_find(struct hotspot_methods *methods, struct hotspot_vm *vm,
					    uint64_t address, uint64_t time)
{
	struct hotspot_method *method = map_pointer(&methods->by_address, address);

	if (!method || !is_unchanged(vm, address, method, time))
		method = refresh(methods, vm, address, time);
	if (!method || time < method->known_from)
		return NULL;
	/* It was on a stack, so its class was not among those that were unloaded before. */
	if (vm->watches.classes.calm_since <= time)
		method->alive_while = vm->watches.classes.calm_since;
	return method;
}

struct hotspot_method *hotspot_methods_peek(struct hotspot_methods *methods, struct hotspot_vm *vm,
					    uint64_t address)
{
	hotspot_vm_calm_since(vm, NEVER);
	/* No stack vouches for it, which is the same as a very old one. */
	return refresh(methods, vm, address, 0);
}

uint32_t hotspot_methods_locate(struct hotspot_methods *methods, const struct hotspot_vm *vm,
				struct hotspot_method *method, uint32_t bci, bool is_inlined)
{
	struct map_entry *known = map_insert(&method->locations, pair_key(bci, is_inlined));

	if (!known->value) {
		uint32_t line =
			bci < method->bytecode_count
				? hotspot_lines_find(
					  lines_in(vm, method->lines, method->lines_size), bci)
				: 0;

		known->value = script_names_location(vm->names, method->function, line, is_inlined);
		methods->size += LOCATION_SIZE;
	}
	return (uint32_t)known->value;
}

void hotspot_methods_free(struct hotspot_methods *methods)
{
	map_foreach(entry, &methods->by_address)
		destroy(entry->pointer);
	map_free(&methods->by_address);
	forget_classes(methods);
	methods->size = 0;
}
