/* Reads objects from the heap of a running V8. Any pointer may be out of date, or garbage. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "linux/process_memory.h"
#include "resolve/runtime/v8/v8_layout.h"

/* Start with `memory` and `layout` set and the rest zero. */
struct v8_heap {
	struct process_memory memory;
	const struct v8_layout *layout;
	struct map types; /* by the address of a map */
};

enum {
	V8_NO_TYPE = -1
};

/* The head of an object. Past a small one's end it has its neighbours, or zeros. */
struct v8_object {
	uint64_t address;
	int32_t type;
	uint8_t bytes[V8_OBJECT_HEAD];
};

/* A pointer has its lowest bit set, and a weak one the next bit too. */
static inline bool v8_is_pointer(uint64_t word)
{
	return (word & 5) == 1 && word < UINT64_C(1) << 48;
}

static inline uint64_t v8_address(uint64_t pointer)
{
	return pointer & ~(uint64_t)(V8_WORD - 1);
}

/* A small integer is the upper half of its word. */
static inline bool v8_is_integer(uint64_t word)
{
	return !(uint32_t)word;
}

static inline int32_t v8_integer(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* 0 if it is not in the head. */
uint64_t v8_field(const struct v8_object *object, int32_t offset);

/* The type of the objects whose first word is `map`. */
int32_t v8_heap_type(struct v8_heap *heap, uint64_t map);
/* Returns its type, which is also in `object`. */
int32_t v8_heap_read(struct v8_heap *heap, uint64_t pointer, struct v8_object *object);
/* A word of an array of any kind, or 0. */
uint64_t v8_heap_element(struct v8_heap *heap, const struct v8_object *array, int32_t index);
/* The contents of an array of bytes. Empty if it is none, or larger than one read. */
byte_vec v8_heap_bytes(struct v8_heap *heap, uint64_t pointer);
/* Empty if they cannot be read. */
byte_vec v8_heap_copy(struct v8_heap *heap, uint64_t address, size_t size);
void v8_heap_free(struct v8_heap *heap);
