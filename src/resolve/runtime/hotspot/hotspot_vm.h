/* What all parts of the reader know of one JVM. */
#pragma once

#include "resolve/runtime/hotspot/hotspot_layout.h"
#include "resolve/runtime/hotspot/hotspot_tables.h"

#define HOTSPOT_LANGUAGE "java"

struct hotspot_vm {
	struct process_memory memory;
	struct hotspot_tables tables;
	struct hotspot_layout layout;
	struct script_names *names;

	/*
	 * Memory is read later than the stack that points to it. Meanwhile a class may have been
	 * unloaded, and its places given to another that looks just like it.
	 */
	struct {
		uint64_t counter; /* the address of a number that changes when that may happen */
		uint8_t counter_size;
		uint64_t count, read_at;
		uint64_t calm_since; /* when it was first seen to have that count */
	} unloading;
};

/* Finds the counter of unloaded classes. */
void hotspot_vm_watch_unloading(struct hotspot_vm *vm);
/*
 * The time since which no class has been unloaded, as far as is known at `time` or later. What a
 * newer stack points to cannot have been replaced by then.
 */
uint64_t hotspot_vm_calm_since(struct hotspot_vm *vm, uint64_t time);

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
