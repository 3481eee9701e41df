/* What is read from V8, whose heap may hold anything. */
#include "targets.h"

#include "resolve/runtime/v8/v8_exits.h"
#include "resolve/runtime/v8/v8_lookahead.h"

/* Each input has several parts, and a byte before each says how long it is. */
static struct cursor take_part(struct cursor *bytes)
{
	size_t wanted = cursor_u8(bytes), size = MIN(wanted, cursor_left(bytes));

	return cursor_over(cursor_take(bytes, size), size);
}

static void check_order(v8_position_vec positions)
{
	for (size_t i = 1; i < positions.count; i++)
		require(positions.items[i - 1].offset <= positions.items[i].offset);
	vec_free(&positions);
}

void fuzz_v8_code(struct cursor bytes)
{
	size_t offset = cursor_u8(&bytes);

	require(v8_lookahead_builtin(bytes, offset).place <= V8_ELSEWHERE);
	require(v8_lookahead_compiled(bytes, offset).place <= V8_ELSEWHERE);
	require(v8_lookahead_baseline(bytes, offset).place <= V8_ELSEWHERE);
}

void fuzz_v8_tables(struct cursor bytes)
{
	static const struct v8_bytecode_sizes sizes = { 3,
							{ { 1, 1, 2 }, { 1, 1, 3 }, { 1, 1, 5 } } };
	int32_t first_exit = cursor_u8(&bytes) - 1;
	v8_position_vec positions = v8_positions_decode(take_part(&bytes));
	struct cursor code = take_part(&bytes), relocations = take_part(&bytes);
	struct cursor inlinings = take_part(&bytes);
	struct v8_exits exits = v8_exits_decode(relocations, code, first_exit);
	v8_call_vec calls = { 0 };

	require(v8_exits_outermost_offset(bytes, first_exit) >= -1);
	check_order(v8_positions_of_baseline(&positions, code, bytes, &sizes));
	for (size_t i = 0; i < exits.positions.count && cursor_left(&inlinings); i++) {
		exits.positions.items[i] = (struct v8_position){ 1, (int8_t)cursor_u8(&inlinings) };
		vec_push(&calls, { 2, (int8_t)cursor_u8(&inlinings) });
		v8_exits_correct(&exits, i, 3, &calls);
	}
	check_order(v8_exits_place_maglev(&exits, bytes, 0, &calls));
	v8_exits_place_side_paths(&exits, &positions);
	v8_exits_finish(&exits, &positions);
	check_order(positions);
	vec_free(&calls);
}
