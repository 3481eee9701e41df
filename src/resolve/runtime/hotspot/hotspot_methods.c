#include "resolve/runtime/hotspot/hotspot_methods.h"

#include "base/clock.h"
#include "resolve/runtime/hotspot/hotspot_streams.h"
#include "resolve/runtime/hotspot/hotspot_text.h"

/* An agent that redefines a class frees its methods without unloading it. */
#define LONGEST_TRUST SECOND

enum {
	HAS_LINES = 1, /* in a ConstMethod's flags */
	LARGEST_LINE_TABLE = 1 << 17,
	LOCATION_SIZE = 2 * sizeof(struct map_entry),
};

/* A method as it has been read. */
struct reading {
	uint64_t constant_part, pool;
	uint64_t size, flags, code_size, name_index;
	char *class, *name, *source_file;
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

static bool read_names(struct hotspot_vm *vm, struct reading *reading)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t class = hotspot_vm_pointer(vm, reading->pool + layout->pool.holder);
	/* A linker of method handles has a small pool of its own, without the source file. */
	uint64_t class_pool = hotspot_vm_pointer(vm, class + layout->class.pool), class_name = 0;
	uint16_t source_index = 0;
	size_t used = layout->const_method.size + reading->code_size;

	/* The table of lines follows the bytecodes, and others follow it. */
	vec_extend(&reading->lines,
		   reading->flags & HAS_LINES ? MIN(reading->size - used, LARGEST_LINE_TABLE) : 0);

	struct memory_piece pieces[] = {
		{ class + layout->class.name, &class_name, .size = sizeof(class_name) },
		{ layout->pool.source_file ? class_pool + layout->pool.source_file
					   : class + layout->class.source_file,
		  &source_index, .size = sizeof(source_index) },
		{ reading->constant_part + used, reading->lines.items,
		  .size = reading->lines.count },
	};
	process_memory_gather(&vm->memory, pieces, ARRAY_SIZE(pieces));
	reading->class = hotspot_vm_symbol(vm, class_name);
	reading->name = hotspot_vm_pool_symbol(vm, reading->pool, reading->name_index);
	reading->source_file = hotspot_vm_pool_symbol(vm, class_pool, source_index);
	return reading->class && reading->name && (reading->source_file || !source_index) &&
	       pieces[2].is_read;
}

static struct hotspot_stream lines_in(const struct hotspot_vm *vm, const uint8_t *bytes,
				      size_t size)
{
	return (struct hotspot_stream){ cursor_over(bytes, size), vm->layout.version >= 20 };
}

static struct hotspot_method *create(struct hotspot_vm *vm, const struct reading *reading,
				     uint64_t shape)
{
	char *name = hotspot_text_function(reading->class, reading->name);
	char *path = hotspot_text_path(reading->class, reading->source_file);
	struct script_source source = { HOTSPOT_LANGUAGE, path, .name = name };
	size_t lines_size =
		hotspot_lines_span(lines_in(vm, reading->lines.items, reading->lines.count),
				   &source.first_line, &source.last_line);
	struct hotspot_method *method = xmalloc(sizeof(*method) + lines_size);

	*method = (struct hotspot_method){
		reading->constant_part + vm->layout.const_method.size,
		(uint32_t)reading->code_size,
		.runs_continuation = !strcmp(name, "jdk.internal.vm.Continuation.run"),
		.shape = shape,
		.alive_while = NEVER,
		.function = script_names_function(vm->names, source),
		.lines_size = lines_size,
	};
	method->identity = hash_mix(shape, method->function.id);
	for (size_t i = 0; i < lines_size; i++)
		method->identity =
			hash_mix(method->identity, method->lines[i] = reading->lines.items[i]);
	free(name);
	free(path);
	return method;
}

static struct hotspot_method *read_method(struct hotspot_vm *vm, uint64_t address, uint64_t time,
					  bool is_known)
{
	uint64_t now = clock_now();
	struct reading reading = { .constant_part = hotspot_vm_pointer(
					   vm, address + vm->layout.method.constant_part) };
	uint64_t shape = read_shape(vm, address, &reading);
	bool is_read = shape && read_names(vm, &reading);
	uint64_t calm_since = hotspot_vm_calm_since(vm, NEVER);
	struct hotspot_method *method = NULL;

	/* What was read while classes went away may be a mixture. */
	if (is_read && (calm_since <= time || is_known)) {
		method = create(vm, &reading, shape);
		method->known_from = calm_since;
		method->checked_at = now;
	}
	free(reading.class);
	free(reading.name);
	free(reading.source_file);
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
	if (method->alive_while != hotspot_vm_calm_since(vm, time))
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
	struct hotspot_method *fresh = read_method(vm, address, time, known);

	/* Of a process that has gone, the last that was known is all there is. */
	if (vm->memory.failure) {
		destroy(fresh);
		return known && known->alive_while == vm->unloading.calm_since ? known : NULL;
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
		method = address && address % sizeof(uint64_t) == 0
				 ? refresh(methods, vm, address, time)
				 : NULL;
	if (!method || time < method->known_from)
		return NULL;
	/* It was on a stack, so its class was not among those that were unloaded before. */
	if (vm->unloading.calm_since <= time)
		method->alive_while = vm->unloading.calm_since;
	return method;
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
	methods->size = 0;
}
