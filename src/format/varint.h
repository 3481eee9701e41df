#pragma once

#include "base/vec.h"

/* Unsigned LEB128, as cursor_uleb reads it. */
static inline void put_varint(byte_vec *bytes, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		vec_push(bytes, (uint8_t)(value | 0x80));
	vec_push(bytes, (uint8_t)value);
}
