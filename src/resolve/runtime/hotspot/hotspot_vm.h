/* What all parts of the reader know of one JVM. */
#pragma once

#include "resolve/runtime/hotspot/hotspot_layout.h"
#include "resolve/runtime/hotspot/hotspot_watch.h"

#include <errno.h>

#define HOTSPOT_LANGUAGE "java"

struct hotspot_vm {
	struct process_memory memory;
	struct hotspot_tables tables;
	struct hotspot_layout layout;
	struct script_names *names;
	struct hotspot_watches watches;
};

/* Then the last that was known is all there is. Other failures to read may pass. */
static inline bool hotspot_vm_has_ended(const struct hotspot_vm *vm)
{
	return vm->memory.failure == ESRCH;
}

/* The time since which no class has been unloaded; see hotspot_watch_calm_since(). */
static inline uint64_t hotspot_vm_calm_since(struct hotspot_vm *vm, uint64_t time)
{
	return hotspot_watch_calm_since(&vm->watches.classes, &vm->memory, time);
}

static inline uint64_t hotspot_vm_pointer(struct hotspot_vm *vm, uint64_t address)
{
	return process_memory_number(&vm->memory, address, sizeof(uint64_t));
}

/* By a name in the tables, or 0 if there is none. For a static field, `object` is 0. */
uint64_t hotspot_vm_field(struct hotspot_vm *vm, uint64_t object, const char *names, size_t size);
/* The text of a Symbol in UTF-8, or NULL. The caller frees it. */
char *hotspot_vm_symbol(struct hotspot_vm *vm, uint64_t address);
/* The same for an entry of a constant pool. */
char *hotspot_vm_pool_symbol(struct hotspot_vm *vm, uint64_t pool, uint64_t index);
