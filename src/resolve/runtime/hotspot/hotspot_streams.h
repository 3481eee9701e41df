/* The packed tables of a JVM: lines, scopes and fields. None of their bytes are trusted. */
#pragma once

#include "base/cursor.h"

struct hotspot_stream {
	struct cursor bytes;
	bool avoids_zero; /* from Java 20, no byte of a number is zero */
};

/* A number of one to five bytes, which HotSpot calls UNSIGNED5. */
uint32_t hotspot_stream_number(struct hotspot_stream *stream);

/* A method's table of lines. `bci` is the index of a bytecode. Lines are 0 if there are none. */
uint32_t hotspot_lines_find(struct hotspot_stream table, uint32_t bci);
/* Returns the table's size in bytes. */
size_t hotspot_lines_span(struct hotspot_stream table, uint32_t *first, uint32_t *last);

/* One of the methods that are active at a place in compiled code. */
struct hotspot_scope {
	uint32_t caller; /* the offset of the scope that this is inlined in, or 0 */
	uint32_t method; /* an index from 1 in the code's metadata */
	uint32_t bci;
};

bool hotspot_scope_at(struct hotspot_stream scopes, uint32_t offset, struct hotspot_scope *scope);
/*
 * The innermost of a scope and its callers whose method is the same call in the other, though not
 * at the same bytecode. 0 if either is 0 or damaged.
 */
uint32_t hotspot_scope_in_common(struct hotspot_stream scopes, uint32_t offset, uint32_t other);
