#include "resolve/runtime/hotspot/hotspot_vm.h"

#include "resolve/runtime/hotspot/hotspot_text.h"

enum {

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
