/* Reads the strings of a V8 heap, in whichever form they are kept. */
#pragma once

#include "resolve/runtime/v8/v8_heap.h"

/* Some consecutive characters: in Latin-1, or else in UTF-16. */
struct v8_characters {
	const uint8_t *bytes;
	size_t count;
	bool is_wide;
};

typedef void v8_string_reader(void *context, struct v8_characters characters);

static inline uint16_t v8_character(struct v8_characters characters, size_t index)
{
	if (!characters.is_wide)
		return characters.bytes[index];
	return (uint16_t)(characters.bytes[2 * index] | characters.bytes[2 * index + 1] << 8);
}

enum v8_string_result {
	V8_STRING_READ,
	V8_STRING_UNREADABLE,	/* maybe only while the collector is at work on it */
	V8_STRING_OUT_OF_REACH, /* it is no string, or in a form that cannot be followed */
};

/* Hands over up to `most` characters, in order. */
enum v8_string_result v8_string_read(struct v8_heap *heap, uint64_t pointer, size_t most,
				     v8_string_reader *take, void *context);
/* In UTF-8, or NULL. A long one ends in "...". The caller frees it. */
char *v8_string_text(struct v8_heap *heap, uint64_t pointer);
