/* The fields of a message in protobuf's wire format. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "format/pprof_fields.h"

struct protobuf_field {
	uint64_t number;
	enum wire_type type;
	uint64_t value;	     /* unless it has bytes */
	struct cursor bytes; /* of a string, a message or a packed list */
};

/* False at the end, and then `message` has failed unless it was whole. */
static inline bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
	if (!cursor_left(message))
		return false;

	uint64_t key = cursor_uleb(message);
	*field = (struct protobuf_field){ key >> 3, .type = (enum wire_type)(key & 7) };
	if (field->type == WIRE_NUMBER)
		field->value = cursor_uleb(message);
	else if (field->type == WIRE_BYTES)
		field->bytes = cursor_part(message, cursor_uleb(message));
	else if (field->type == WIRE_EIGHT_BYTES || field->type == WIRE_FOUR_BYTES)
		field->value = cursor_number(message, field->type == WIRE_FOUR_BYTES ? 4 : 8);
	else
		message->failed = true;
	return !message->failed;
}

/* The last field with that number, or 0. */
static inline uint64_t protobuf_number(struct cursor message, uint64_t number)
{
	uint64_t value = 0;

	for (struct protobuf_field field; protobuf_next(&message, &field);)
		value = field.number == number ? field.value : value;
	return value;
}

/* Adds to a repeated field, which may come packed or one at a time. */
static inline void protobuf_add_numbers(u64_vec *numbers, struct protobuf_field field)
{
	if (field.type != WIRE_BYTES)
		vec_push(numbers, field.value);
	while (cursor_left(&field.bytes) && !field.bytes.failed)
		vec_push(numbers, cursor_uleb(&field.bytes));
}
