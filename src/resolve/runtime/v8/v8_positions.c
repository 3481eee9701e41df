#include "resolve/runtime/v8/v8_positions.h"

/* A packed position has a flag, and then these two, each plus one. */
enum {
	IS_EXTERNAL = 1, /* a line of V8's own source */
	SOURCE_BITS = 30,
	INLINING_BITS = 16,
};

/* The first two bytecodes double and quadruple the operands of the next. */
enum {
	PREFIXES = V8_OPERAND_SCALES - 1
};

struct v8_position v8_position_unpack(uint64_t packed)
{
	int32_t source = (int32_t)(packed >> 1 & ((1U << SOURCE_BITS) - 1));
	int32_t inlining = (int32_t)(packed >> (1 + SOURCE_BITS) & ((1U << INLINING_BITS) - 1));

	return (struct v8_position){ packed & IS_EXTERNAL ? -1 : source - 1, inlining - 1 };
}

/* The sign is in the lowest bit. */
static int64_t read_signed(struct cursor *table)
{
	uint64_t folded = cursor_uleb(table);

	return (int64_t)(folded >> 1 ^ -(folded & 1));
}

v8_position_vec v8_positions_decode(struct cursor table)
{
	v8_position_vec entries = { 0 };
	int64_t offset = -1;
	uint64_t packed = 0;

	while (cursor_left(&table)) {
		/* Offsets only rise, so a step's sign is free to say whether a statement starts. */
		uint64_t step = cursor_uleb(&table) >> 1;

		packed += (uint64_t)read_signed(&table);
		if (table.failed || step > (uint64_t)(INT32_MAX - offset)) {
			vec_free(&entries);
			break;
		}
		offset += (int64_t)step;
		vec_push(&entries, { (int32_t)offset, v8_position_unpack(packed) });
	}
	return entries;
}

static void skip_bytecode(struct cursor *bytecode, const struct v8_bytecode_sizes *sizes)
{
	uint8_t first = cursor_u8(bytecode);
	uint8_t size = first < PREFIXES ? sizes->by_scale[first + 1][cursor_u8(bytecode)]
					: sizes->by_scale[0][first];

	cursor_take(bytecode, size ? size - 1U : UINT64_MAX);
}

v8_position_vec v8_positions_of_baseline(const v8_position_vec *positions, struct cursor bytecode,
					 struct cursor lengths,
					 const struct v8_bytecode_sizes *sizes)
{
	v8_position_vec entries = { 0 };
	const uint8_t *start = bytecode.at;
	uint64_t code_offset = 0;
	size_t next = 0;

	for (ptrdiff_t offset = -1; !lengths.failed && !bytecode.failed;) {
		for (; next < positions->count && positions->items[next].offset <= offset; next++)
			vec_push(&entries,
				 { (int32_t)code_offset, positions->items[next].position });

		uint64_t length = cursor_uleb(&lengths);
		lengths.failed |= length > INT32_MAX - code_offset;
		code_offset += length;
		if (!cursor_left(&bytecode))
			break;
		offset = bytecode.at - start;
		skip_bytecode(&bytecode, sizes);
	}
	if (lengths.failed || bytecode.failed || cursor_left(&lengths))
		vec_free(&entries);
	return entries;
}
