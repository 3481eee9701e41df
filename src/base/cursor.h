/* Reads untrusted bytes. A read past the end gives zero and sets `failed`, which stays set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at, *end;
	bool failed;
	bool is_big_endian; /* and so are its parts */
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ bytes, .end = size ? (const uint8_t *)bytes + size : bytes };
}

static inline struct cursor cursor_in_order(struct cursor cursor, bool is_big_endian)
{
	cursor.is_big_endian = is_big_endian;
	return cursor;
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
	if (cursor->failed || !cursor->at || size > cursor_left(cursor)) {
		cursor->failed = true;
		cursor->at = cursor->end;
		return NULL;
	}
	cursor->at += size;
	return cursor->at - size;
}

/* The same as a cursor, which is empty if they are not there. */
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);

	return cursor_in_order(cursor_over(bytes, bytes ? size : 0), cursor->is_big_endian);
}

/* Of up to eight bytes. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	uint64_t value = 0;

	_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
		       "a little-endian host is assumed");
	if (bytes)
		memcpy(&value, bytes, size);
	return cursor->is_big_endian && size ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return (uint8_t)cursor_number(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return (uint16_t)cursor_number(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_number(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_number(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor->failed = true;
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* A string that ends in a NUL, or "". */
static inline const char *cursor_text(struct cursor *cursor)
{
	size_t length = cursor->at ? strnlen((const char *)cursor->at, cursor_left(cursor)) : 0;
	const uint8_t *bytes = cursor_take(cursor, length + 1);

	return bytes ? (const char *)bytes : "";
}
