#include "resolve/runtime/hotspot/hotspot_objects.h"

#include "resolve/runtime/hotspot/hotspot_streams.h"
#include "resolve/runtime/script_text.h"

#define WELL_KNOWN_CLASS(name)                                                                     \
	"vmClasses::_klasses[static_cast<int>(vmClassID::" name "_klass_knum)]|"                   \
	"SystemDictionary::_well_known_klasses[SystemDictionary::" name "_klass_knum]"

enum {
	WORD = 8,
	MOST_FLAGS = 4096,
	LARGEST_FIELD_TABLE = 4096,
	LONGEST_NAME = 255, /* in characters */
};

/* Until Java 20, a field is six u2. The last two hold its offset, above a tag. */
enum {
	FIELD_WORDS = 6,
	FIELD_NAME = 1,
	FIELD_OFFSET = 4,
	FIELD_TAG_BITS = 2,
};

/* In later versions, each of these flags means that one more number follows. */
enum {
	FIELD_IS_INITIALISED = 1 << 0,
	FIELD_IS_GENERIC = 1 << 2,
	FIELD_IS_CONTENDED = 1 << 4,
};

struct field {
	uint32_t name, offset;
};

struct options {
	bool narrow_references, narrow_classes, compact_headers, zgc, generations;
};

static void read_options(struct hotspot_vm *vm, struct options *options)
{
	const struct {
		const char *name;
		bool *value;
	} wanted[] = {
		{ "UseCompressedOops", &options->narrow_references },
		{ "UseCompressedClassPointers", &options->narrow_classes },
		{ "UseCompactObjectHeaders", &options->compact_headers },
		{ "UseZGC", &options->zgc },
		{ "ZGenerational", &options->generations },
	};
	uint64_t flag = hotspot_vm_field(vm, 0, "JVMFlag::flags|Flag::flags", WORD);
	uint64_t count = hotspot_vm_field(vm, 0, "JVMFlag::numFlags|Flag::numFlags", WORD);
	uint64_t size = hotspot_tables_find(&vm->tables, "JVMFlag|Flag");
	uint64_t name_at = hotspot_tables_find(&vm->tables, "JVMFlag::_name|Flag::_name");
	struct hotspot_pages pages = { .memory = &vm->memory };
	hotspot_name name;

	for (uint64_t i = 0; i < MIN(count, MOST_FLAGS); i++, flag += size) {
		hotspot_pages_name(&pages, hotspot_pages_word(&pages, flag + name_at), name);
		for (size_t j = 0; j < ARRAY_SIZE(wanted); j++)
			if (!strcmp(name, wanted[j].name))
				*wanted[j].value = process_memory_number(
					&vm->memory,
					hotspot_vm_field(vm, flag, "JVMFlag::_addr|Flag::_addr",
							 WORD),
					1);
	}
	map_free_pointers(&pages.copies);
}

static struct field next_field(struct hotspot_stream *table, bool is_packed)
{
	if (!is_packed) {
		const uint8_t *words = cursor_take(&table->bytes, FIELD_WORDS * sizeof(uint16_t));
		size_t size = words ? FIELD_WORDS * sizeof(uint16_t) : 0;

		return (struct field){
			(uint32_t)hotspot_field(words, size, FIELD_NAME * sizeof(uint16_t), 2),
			(uint32_t)hotspot_field(words, size, FIELD_OFFSET * sizeof(uint16_t), 4) >>
				FIELD_TAG_BITS
		};
	}

	struct field field = { .name = hotspot_stream_number(table) };
	hotspot_stream_number(table); /* its signature */
	field.offset = hotspot_stream_number(table);
	hotspot_stream_number(table); /* its access */
	for (int more = __builtin_popcount(
		     hotspot_stream_number(table) &
		     (FIELD_IS_INITIALISED | FIELD_IS_GENERIC | FIELD_IS_CONTENDED));
	     more; more--)
		hotspot_stream_number(table);
	return field;
}

/* The offset of a field that a class declares, or 0. */
static uint32_t find_field(struct hotspot_vm *vm, const char *class_names, const char *name)
{
	bool is_packed = hotspot_tables_have(&vm->tables, "InstanceKlass::_fieldinfo_stream");
	uint64_t class = hotspot_vm_field(vm, 0, class_names, WORD);
	uint64_t pool = hotspot_vm_field(vm, class, "InstanceKlass::_constants", WORD);
	uint64_t array = hotspot_vm_field(
		vm, class, "InstanceKlass::_fieldinfo_stream|InstanceKlass::_fields", WORD);
	uint64_t size = hotspot_vm_field(vm, array, "Array<int>::_length", sizeof(int32_t))
			<< !is_packed;
	uint8_t copy[LARGEST_FIELD_TABLE];

	if (size > sizeof(copy) ||
	    !process_memory_read(&vm->memory,
				 array + hotspot_tables_find(&vm->tables, "Array<u1>::_data"), copy,
				 size))
		return 0;

	struct hotspot_stream table = { cursor_over(copy, size), .avoids_zero = true };
	uint64_t count = is_packed
				 ? hotspot_stream_number(&table)
				 : hotspot_vm_field(vm, class, "InstanceKlass::_java_fields_count",
						    sizeof(uint16_t));
	if (is_packed)
		hotspot_stream_number(&table); /* how many more the JVM has added */
	for (; count && !table.bytes.failed; count--) {
		struct field field = next_field(&table, is_packed);
		char *own_name = hotspot_vm_pool_symbol(vm, pool, field.name);
		bool is_found = own_name && !strcmp(own_name, name);

		free(own_name);
		if (is_found)
			return field.offset;
	}
	return 0;
}

static uint64_t find_bad_colours(struct hotspot_vm *vm, bool has_generations)
{
	uint64_t globals = hotspot_vm_field(vm, 0,
					    has_generations ? "ZGlobalsForVMStructs::_instance_p"
							    : "XGlobalsForVMStructs::_instance_p|"
							      "ZGlobalsForVMStructs::_instance_p",
					    WORD);

	return hotspot_vm_field(vm, globals,
				has_generations ? "ZGlobalsForVMStructs::_ZPointerLoadBadMask"
						: "XGlobalsForVMStructs::_XAddressBadMask|"
						  "ZGlobalsForVMStructs::_ZAddressBadMask",
				WORD);
}

bool hotspot_objects_examine(struct hotspot_objects *objects, struct hotspot_vm *vm)
{
	struct options options = { .generations = vm->layout.version > 21 };

	*objects = (struct hotspot_objects){
		.thread_name = find_field(vm, WELL_KNOWN_CLASS("Thread"), "name"),
		.thread_owner = find_field(vm, WELL_KNOWN_CLASS("Thread"), "eetop"),
		.string_value = find_field(vm, WELL_KNOWN_CLASS("String"), "value"),
		.string_coder = find_field(vm, WELL_KNOWN_CLASS("String"), "coder"),
		.narrow_base =
			hotspot_vm_field(vm, 0,
					 "CompressedOops::_base|CompressedOops::_narrow_oop._base|"
					 "Universe::_narrow_oop._base",
					 WORD),
		.narrow_shift = hotspot_vm_field(
			vm, 0,
			"CompressedOops::_shift|CompressedOops::_narrow_oop._shift|"
			"Universe::_narrow_oop._shift",
			1),
		.heap = hotspot_vm_field(vm, 0, "Universe::_collectedHeap", WORD),
	};
	if (!objects->thread_name || !objects->thread_owner || !objects->string_value ||
	    objects->narrow_shift >= 32)
		return false;
	read_options(vm, &options);
	objects->collections =
		objects->heap +
		hotspot_tables_find(&vm->tables, "CollectedHeap::_total_collections");
	objects->has_narrow_references = options.narrow_references;
	objects->has_zgc = options.zgc;
	objects->has_generations = options.zgc && options.generations;
	objects->bad_colours = options.zgc ? find_bad_colours(vm, options.generations) : 0;
	objects->array_length = options.compact_headers ? 8 : options.narrow_classes ? 12 : 16;
	objects->array_data = objects->array_length + sizeof(int32_t);
	if (vm->layout.version <= 21)
		objects->array_data = howmany(objects->array_data, WORD) * WORD;
	return true;
}

struct visit {
	const struct hotspot_objects *objects;
	struct hotspot_vm *vm;
	uint64_t thread_slot;
	uint64_t colours; /* all bits that the references on the way have had */
};

static uint64_t wide_reference(struct visit *visit, uint64_t slot)
{
	uint64_t reference = hotspot_vm_pointer(visit->vm, slot);
	/* Generational ZGC sets one of these four bits, and the address starts just above that. */
	uint64_t remapped = reference & 0xf000;

	visit->colours |= reference;
	if (!visit->objects->has_generations)
		return reference;
	return remapped ? reference >> (__builtin_ctzll(remapped) + 1) : 0;
}

static uint64_t reference(struct visit *visit, uint64_t slot)
{
	const struct hotspot_objects *objects = visit->objects;

	if (!objects->has_narrow_references)
		return wide_reference(visit, slot);
	return objects->narrow_base +
	       (process_memory_number(&visit->vm->memory, slot, sizeof(uint32_t))
		<< objects->narrow_shift);
}

static char *read_string(struct visit *visit, uint64_t string)
{
	const struct hotspot_objects *objects = visit->objects;
	struct process_memory *memory = &visit->vm->memory;
	uint64_t array = reference(visit, string + objects->string_value);
	uint64_t size =
		process_memory_number(memory, array + objects->array_length, sizeof(int32_t))
		<< !objects->string_coder;
	bool is_utf16 = !objects->string_coder ||
			process_memory_number(memory, string + objects->string_coder, 1);
	uint8_t bytes[2 * LONGEST_NAME];

	size = MIN(size, (size_t)LONGEST_NAME << is_utf16);
	return size && process_memory_read(memory, array + objects->array_data, bytes, size)
		       ? script_text(cursor_over(bytes, size), 1 + is_utf16, false)
		       : NULL;
}

/* How many collections there have been, or NEVER in a pause, when objects are half moved. */
static uint64_t count_collections(const struct hotspot_objects *objects, struct hotspot_vm *vm)
{
	if (hotspot_vm_field(vm, objects->heap,
			     "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active", 1))
		return NEVER;
	return process_memory_number(&vm->memory, objects->collections, sizeof(uint32_t));
}

/* The java.lang.Thread that a field of a JavaThread refers to, if it is that thread's; else 0. */
static uint64_t thread_object(struct visit *visit, uint64_t thread, const char *field)
{
	struct hotspot_vm *vm = visit->vm;
	uint64_t slot = thread + hotspot_tables_find(&vm->tables, field);

	if (slot == thread)
		return 0;
	visit->colours = 0;

	/* Newer versions have it behind a handle. */
	visit->thread_slot = vm->layout.version > 11 ? hotspot_vm_pointer(vm, slot) : slot;

	uint64_t object = wide_reference(visit, visit->thread_slot);
	return hotspot_vm_pointer(vm, object + visit->objects->thread_owner) == thread ? object : 0;
}

static uint64_t contents_of(const struct hotspot_objects *objects, struct hotspot_vm *vm,
			    const struct hotspot_trail *trail)
{
	uint64_t thread = 0, name = 0, collections = 0;
	struct memory_piece pieces[] = {
		{ trail->thread_slot, &thread, .size = sizeof(thread) },
		{ trail->name_slot, &name,
		  .size = objects->has_narrow_references ? sizeof(uint32_t) : sizeof(name) },
		{ objects->collections, &collections, .size = sizeof(uint32_t) },
	};

	process_memory_gather(&vm->memory, pieces, ARRAY_SIZE(pieces));
	return hash_mix(hash_mix(thread, name), collections);
}

bool hotspot_objects_trail_holds(const struct hotspot_objects *objects, struct hotspot_vm *vm,
				 const struct hotspot_trail *trail)
{
	return trail->contents && contents_of(objects, vm, trail) == trail->contents;
}

char *hotspot_objects_thread_name(const struct hotspot_objects *objects, struct hotspot_vm *vm,
				  uint64_t thread, struct hotspot_trail *trail)
{
	struct visit visit = { objects, .vm = vm };
	uint64_t collections = count_collections(objects, vm);
	/* ZGC mends a reference when it is used, and Thread.currentThread() uses the first. */
	uint64_t object = thread_object(&visit, thread, "JavaThread::_vthread")
				  ?: thread_object(&visit, thread, "JavaThread::_threadObj");

	*trail = (struct hotspot_trail){ visit.thread_slot,
					 .name_slot = object + objects->thread_name };
	if (collections == NEVER || !object)
		return NULL;

	uint64_t contents = contents_of(objects, vm, trail);
	char *name = read_string(&visit, reference(&visit, trail->name_slot));
	trail->may_be_stale = objects->has_zgc &&
			      (!objects->bad_colours ||
			       (visit.colours & hotspot_vm_pointer(vm, objects->bad_colours)));
	if (name && count_collections(objects, vm) == collections) {
		trail->contents = contents;
		return name;
	}
	free(name);
	return NULL;
}
