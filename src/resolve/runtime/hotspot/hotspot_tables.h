/* The tables in which a JVM describes itself for debuggers: gHotSpotVMStructs and others. */
#pragma once

#include "linux/process_memory.h"
#include "resolve/runtime/runtime_file.h"

/*
 * By name: the offset of a field ("Method::_constMethod"), the address of a static one
 * ("CodeCache::_heaps"), or the size of a type ("ConstMethod").
 */
struct hotspot_tables {
	struct map values;
	const char *missing; /* the first name that was needed and is not there */
};

bool hotspot_tables_read(struct hotspot_tables *tables, struct process_memory *memory,
			 const struct runtime_file *file);
bool hotspot_tables_have(const struct hotspot_tables *tables, const char *name);
/* `names` are what one thing is called in different versions, with | between. 0 if it is absent. */
uint64_t hotspot_tables_find(const struct hotspot_tables *tables, const char *names);
/* The same, and notes if it is absent. */
uint64_t hotspot_tables_need(struct hotspot_tables *tables, const char *names);
void hotspot_tables_free(struct hotspot_tables *tables);

enum {
	HOTSPOT_NAME_SIZE = 128
};

typedef char hotspot_name[HOTSPOT_NAME_SIZE];

/* A C string, cut if it is too long. It is empty if it cannot be read. */
void hotspot_read_name(struct process_memory *memory, uint64_t address, hotspot_name name);

/* Reads data that never changes, a page at a time. Start with `memory` set and the rest zero. */
struct hotspot_pages {
	struct process_memory *memory;
	struct map copies; /* by address; free them with map_free_pointers() */
};

/* What cannot be read is zero. */
uint64_t hotspot_pages_word(struct hotspot_pages *pages, uint64_t address);
void hotspot_pages_name(struct hotspot_pages *pages, uint64_t address, hotspot_name name);

/* The number of `size` bytes at `offset` in a copy of a structure, or 0 if that is past its end. */
uint64_t hotspot_field(const void *copy, size_t copy_size, uint64_t offset, size_t size);
