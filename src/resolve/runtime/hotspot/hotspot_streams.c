#include "resolve/runtime/hotspot/hotspot_streams.h"

#include "base/vec.h"

#include <sys/param.h>

enum {
	LONGEST_NUMBER = 5,
	DIGIT_BITS = 6,
	FIRST_CONTINUING_BYTE = 256 - (1 << DIGIT_BITS),
	LONG_LINE_ENTRY = 0xff,
};

struct line_entry {
	uint32_t bci, line;
};

uint32_t hotspot_stream_number(struct hotspot_stream *stream)
{
	uint32_t number = 0;

	for (unsigned i = 0; i < LONGEST_NUMBER; i++) {
		uint32_t byte = cursor_u8(&stream->bytes);

		stream->bytes.failed |= stream->avoids_zero && !byte;
		number += (byte - stream->avoids_zero) << (DIGIT_BITS * i);
		if (byte < FIRST_CONTINUING_BYTE)
			break;
	}
	return number;
}

/* Its sign is in the lowest bit. */
static uint32_t read_difference(struct hotspot_stream *stream)
{
	uint32_t number = hotspot_stream_number(stream);

	return number >> 1 ^ -(number & 1);
}

static bool next_line(struct hotspot_stream *table, struct line_entry *entry)
{
	uint8_t byte = cursor_u8(&table->bytes);

	entry->bci += byte == LONG_LINE_ENTRY ? read_difference(table) : byte >> 3;
	entry->line += byte == LONG_LINE_ENTRY ? read_difference(table) : byte & 7;
	return byte && !table->bytes.failed;
}

/* The entries may be in any order. */
uint32_t hotspot_lines_find(struct hotspot_stream table, uint32_t bci)
{
	struct line_entry entry = { 0 }, best = { 0 };

	while (next_line(&table, &entry)) {
		if (entry.bci == bci)
			return entry.line;
		if (entry.bci < bci && entry.bci >= best.bci)
			best = entry;
	}
	return best.line;
}

size_t hotspot_lines_span(struct hotspot_stream table, uint32_t *first, uint32_t *last)
{
	size_t size = cursor_left(&table.bytes);
	struct line_entry entry = { 0 };

	*first = *last = 0;
	while (next_line(&table, &entry)) {
		*first = *first ? MIN(*first, entry.line) : entry.line;
		*last = MAX(*last, entry.line);
	}
	return size - cursor_left(&table.bytes);
}

bool hotspot_scope_at(struct hotspot_stream scopes, uint32_t offset, struct hotspot_scope *scope)
{
	cursor_take(&scopes.bytes, offset);
	scope->caller = hotspot_stream_number(&scopes);
	scope->method = hotspot_stream_number(&scopes);
	/* It is stored plus one, since a method's entry is -1. */
	scope->bci = (hotspot_stream_number(&scopes) ?: 1) - 1;
	/* A caller is written before its callees, so no chain can loop. */
	return offset && scope->caller < offset && !scopes.bytes.failed;
}

/* The offsets of a scope and its callers. */
static u32_vec list_callers(struct hotspot_stream scopes, uint32_t offset)
{
	u32_vec offsets = { 0 };

	for (struct hotspot_scope scope; offset; offset = scope.caller) {
		if (!hotspot_scope_at(scopes, offset, &scope)) {
			vec_free(&offsets);
			break;
		}
		vec_push(&offsets, offset);
	}
	return offsets;
}

uint32_t hotspot_scope_in_common(struct hotspot_stream scopes, uint32_t offset, uint32_t other)
{
	u32_vec ours = list_callers(scopes, offset), theirs = list_callers(scopes, other);
	struct hotspot_scope own = { 0 }, their = { 0 };
	uint32_t common = 0;

	while (ours.count && theirs.count && own.bci == their.bci) {
		hotspot_scope_at(scopes, ours.items[--ours.count], &own);
		hotspot_scope_at(scopes, theirs.items[--theirs.count], &their);
		if (own.method != their.method)
			break;
		common = ours.items[ours.count];
	}
	vec_free(&ours);
	vec_free(&theirs);
	return common;
}
