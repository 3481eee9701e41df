#include "resolve/runtime/hotspot/hotspot_vm.h"

#include "base/clock.h"
#include "resolve/runtime/hotspot/hotspot_text.h"

#define UNLOADED_CLASSES "java.cls.unloadedClasses"

enum {
	MOST_COUNTER_BYTES = 1 << 20,
	USUAL_SYMBOL_SIZE = 128,
	LONGEST_SYMBOL = 1024,
};

uint64_t hotspot_vm_field(struct hotspot_vm *vm, uint64_t object, const char *names, size_t size)
{
	return hotspot_tables_have(&vm->tables, names)
		       ? process_memory_number(&vm->memory,
					       object + hotspot_tables_find(&vm->tables, names),
					       size)
		       : 0;
}

static uint64_t int_in(const struct hotspot_vm *vm, const byte_vec *copy, uint64_t object,
		       const char *field)
{
	return hotspot_field(copy->items, copy->count,
			     object + hotspot_tables_find(&vm->tables, field), sizeof(int32_t));
}

/* Among those that jstat shows. Returns its address, or 0. */
static uint64_t find_counter(struct hotspot_vm *vm, const char *name)
{
	uint64_t start = hotspot_vm_field(vm, 0, "PerfMemory::_start", sizeof(uint64_t));
	uint64_t end = hotspot_vm_field(vm, 0, "PerfMemory::_top", sizeof(uint64_t));
	uint64_t found = 0, length = 1;
	byte_vec copy = { 0 };

	if (!start || end - start > MOST_COUNTER_BYTES)
		return 0;
	vec_extend(&copy, end - start);
	process_memory_read(&vm->memory, start, copy.items, copy.count);
	for (uint64_t entry = int_in(vm, &copy, 0, "PerfDataPrologue::entry_offset");
	     entry < copy.count && length && !found; entry += length) {
		uint64_t own_name = entry + int_in(vm, &copy, entry, "PerfDataEntry::name_offset");

		length = int_in(vm, &copy, entry, "PerfDataEntry::entry_length");
		if (own_name + strlen(name) < copy.count &&
		    !memcmp(copy.items + own_name, name, strlen(name) + 1))
			found = start + entry +
				int_in(vm, &copy, entry, "PerfDataEntry::data_offset");
	}
	vec_free(&copy);
	return found;
}

void hotspot_vm_watch_unloading(struct hotspot_vm *vm)
{
	vm->unloading.counter = find_counter(vm, UNLOADED_CLASSES);
	vm->unloading.counter_size = sizeof(uint64_t);
	if (vm->unloading.counter)
		return;
	/* With -XX:-UsePerfData, any collection has to count. */
	vm->unloading.counter =
		hotspot_vm_field(vm, 0, "Universe::_collectedHeap", sizeof(uint64_t)) +
		hotspot_tables_need(&vm->tables, "CollectedHeap::_total_collections");
	vm->unloading.counter_size = sizeof(uint32_t);
}

uint64_t hotspot_vm_calm_since(struct hotspot_vm *vm, uint64_t time)
{
	if (time <= vm->unloading.read_at)
		return vm->unloading.calm_since;

	uint64_t count = 0, now = clock_now();
	if (process_memory_read(&vm->memory, vm->unloading.counter, &count,
				vm->unloading.counter_size) &&
	    count != vm->unloading.count) {
		vm->unloading.count = count;
		if (vm->unloading.read_at)
			vm->unloading.calm_since = clock_now();
	}
	vm->unloading.read_at = now;
	return vm->unloading.calm_since;
}

char *hotspot_vm_symbol(struct hotspot_vm *vm, uint64_t address)
{
	uint8_t copy[HOTSPOT_LARGEST_HEADER + LONGEST_SYMBOL];
	size_t body = vm->layout.symbol.body, size = body + USUAL_SYMBOL_SIZE;

	/* One read usually does. It can go past the end of a mapping. */
	if (!process_memory_read(&vm->memory, address, copy, size) &&
	    !process_memory_read(&vm->memory, address, copy, size = body))
		return NULL;

	size_t length = hotspot_field(copy, size, vm->layout.symbol.length, sizeof(uint16_t));
	size_t kept = MIN(length, LONGEST_SYMBOL);
	if (body + kept > size && !process_memory_read(&vm->memory, address, copy, body + kept))
		return NULL;
	return hotspot_text_of_symbol(copy + body, kept, kept < length);
}

char *hotspot_vm_pool_symbol(struct hotspot_vm *vm, uint64_t pool, uint64_t index)
{
	uint64_t slot = pool + vm->layout.pool.size + index * sizeof(uint64_t);

	return index ? hotspot_vm_symbol(vm, hotspot_vm_pointer(vm, slot)) : NULL;
}
