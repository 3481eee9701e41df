#include "resolve/runtime/v8/v8_lookahead.h"
#include "resolve/runtime/v8/v8_positions.h"
#include "resolve/runtime/v8/v8_strings.h"
#include "unit.h"

#include <stdio.h>
#include <unistd.h>

#define BYTES(text) cursor_over(text, sizeof(text) - 1)

#define BUILD_FRAME "\x55\x48\x89\xe5"
#define LEAVE_FRAME "\x48\x8b\xe5\x5d"
#define CALL "\xe8\0\0\0\0"
#define RETURN "\xc3"
#define TRAP "\xcc"

static void expect_return(struct v8_return found, enum v8_return_place place, uint32_t index)
{
	assert_int_equal(found.place, place);
	assert_int_equal(found.index, index);
}

TEST(v8_return_is_found_at_each_instruction_of_a_function)
{
	/* It ends with: pop r10; lea rsp, [rsp + 8 * rcx]; push r10; ret */
	struct cursor code =
		BYTES(BUILD_FRAME CALL LEAVE_FRAME "\x41\x5a\x48\x8d\x24\xcc\x41\x52" RETURN);
	static const struct {
		size_t offset;
		enum v8_return_place place;
		uint32_t index;
	} expected[] = {
		{ 0, V8_ON_STACK, 0 },	    { 1, V8_ON_STACK, 1 },	{ 4, V8_IN_FRAME, 0 },
		{ 9, V8_IN_FRAME, 0 },	    { 12, V8_IN_FRAME, 0 },	{ 13, V8_ON_STACK, 0 },
		{ 15, V8_IN_REGISTER, 10 }, { 19, V8_IN_REGISTER, 10 }, { 21, V8_ON_STACK, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		expect_return(v8_lookahead_builtin(code, expected[i].offset), expected[i].place,
			      expected[i].index);
		expect_return(v8_lookahead_compiled(code, expected[i].offset), expected[i].place,
			      expected[i].index);
	}
}

TEST(v8_builtins_make_some_calls_without_a_frame)
{
	/* jz over an abort */
	expect_return(v8_lookahead_builtin(BYTES("\x74\x06" CALL TRAP RETURN), 0), V8_ON_STACK, 0);
	/* A write barrier, and then: pop rbx; pop rdi; jmp rcx */
	expect_return(v8_lookahead_builtin(BYTES(CALL "\x5b\x5f\xff\xe1"), 0), V8_ON_STACK, 2);
	/* In compiled code that jump is a switch. */
	expect_return(v8_lookahead_compiled(BYTES("\xff\xe1"), 0), V8_IN_FRAME, 0);
	/* mov rsp, rax; ret */
	expect_return(v8_lookahead_builtin(BYTES("\x48\x8b\xe0" RETURN), 0), V8_ELSEWHERE, 0);
	/* An endless loop. */
	expect_return(v8_lookahead_builtin(BYTES("\xeb\xfe"), 0), V8_IN_FRAME, 0);
}

TEST(v8_baseline_code_has_a_frame_from_its_first_call_on)
{
	struct cursor code = BYTES("\x33\xdb" CALL "\x90");

	expect_return(v8_lookahead_baseline(code, 2), V8_ON_STACK, 0);
	expect_return(v8_lookahead_baseline(code, 7), V8_IN_FRAME, 0);
}

static void expect_entry(const v8_position_vec *entries, size_t index, int32_t offset,
			 int32_t source, int32_t inlining)
{
	struct v8_position_entry expected = { offset, { source, inlining } };

	assert_true(index < entries->count);
	assert_memory_equal(&entries->items[index], &expected, sizeof(expected));
}

TEST(v8_positions_of_bytecode_become_those_of_baseline_code)
{
	struct v8_bytecode_sizes sizes = { 3, { { 1, 1, 2 }, { 1, 1, 3 }, { 1, 1, 5 } } };
	/* Character 9 on entry, 19 in an expression at offset 2, and 14 in a statement at 6. */
	v8_position_vec positions = v8_positions_decode(BYTES("\x00\x28\x07\x28\x08\x13"));
	struct cursor bytecode = BYTES("\2x\0\2xx\2x");

	assert_int_equal(positions.count, 3);
	expect_entry(&positions, 0, -1, 9, V8_NOT_INLINED);
	expect_entry(&positions, 2, 6, 14, V8_NOT_INLINED);

	v8_position_vec baseline = v8_positions_of_baseline(&positions, bytecode,
							    BYTES("\x10\x04\x80\x01\x02"), &sizes);
	assert_int_equal(baseline.count, 3);
	expect_entry(&baseline, 0, 0, 9, V8_NOT_INLINED);
	expect_entry(&baseline, 1, 20, 19, V8_NOT_INLINED);
	expect_entry(&baseline, 2, 148, 14, V8_NOT_INLINED);
	vec_free(&baseline);

	assert_null(
		v8_positions_of_baseline(&positions, bytecode, BYTES("\x10\x04"), &sizes).items);
	assert_null(v8_positions_decode(BYTES("\x00\x28\x07\x80")).items);
	vec_free(&positions);
}

/* A heap of our own, in which each object has a map to itself. */
enum {
	SEQUENTIAL,
	CONS,
	EXTERNAL,
	SLICED,
	THIN = 5,
	ONE_BYTE = 8,
	MAP_TYPE = 200,
};

struct fake_string {
	uint64_t map;
	uint32_t hash, length;
	uint64_t fields[2];
	uint64_t its_map[2];
};

static uint64_t pointer_to(const void *object)
{
	return (uintptr_t)object + 1;
}

static uint64_t make_string(struct fake_string *string, unsigned type, uint32_t length,
			    uint64_t first, uint64_t second)
{
	static const uint64_t map_of_maps[2] = { 0, MAP_TYPE };

	*string = (struct fake_string){ pointer_to(string->its_map),
					0,
					length,
					{ first, second },
					{ pointer_to(map_of_maps), type } };
	return pointer_to(string);
}

static void expect_text(uint64_t string, const char *expected)
{
	static const struct v8_layout layout = {
		.types = { .map = MAP_TYPE, .first_nonstring = 128 },
		.map_type = 8,
		.string = { .length = 12,
			    .characters = 16,
			    .first = 16,
			    .second = 24,
			    .parent = 16,
			    .offset = 24,
			    .actual = 16,
			    .external_data = 24,
			    .shape_mask = 7,
			    .cons = CONS,
			    .sliced = SLICED,
			    .thin = THIN,
			    .external = EXTERNAL,
			    .one_byte = ONE_BYTE },
	};
	struct v8_heap heap = { .memory.pid = (uint32_t)getpid(), .layout = &layout };
	char *text = v8_string_text(&heap, string);

	assert_string_equal(text ?: "unreadable", expected);
	free(text);
	v8_heap_free(&heap);
}

TEST(v8_strings_are_read_in_every_form)
{
	static const uint16_t wide[] = { 0x8ba1, 0xd835, 0xdcb3, 0xd835 };
	static struct fake_string strings[8];
	static char many[2000], cut[1024 + sizeof("...")];
	uint64_t narrow = make_string(&strings[0], SEQUENTIAL | ONE_BYTE, 3, 0xf67267, 0);
	uint64_t outside = make_string(&strings[1], EXTERNAL, ARRAY_SIZE(wide), 0, (uintptr_t)wide);
	uint64_t joined = make_string(&strings[2], CONS, 7, narrow, outside);
	uint64_t slice = make_string(&strings[3], SLICED, 2, joined, UINT64_C(2) << 32);

	expect_text(joined, "grö计𝒳\uFFFD");
	expect_text(make_string(&strings[4], THIN, 2, slice, 0), "ö计");

	memset(many, 'x', sizeof(many));
	snprintf(cut, sizeof(cut), "%.1024s...", many);
	expect_text(make_string(&strings[5], EXTERNAL | ONE_BYTE, sizeof(many), 0, (uintptr_t)many),
		    cut);

	expect_text(make_string(&strings[6], CONS, 9, pointer_to(&strings[6]), narrow),
		    "unreadable");
	expect_text(make_string(&strings[7], EXTERNAL, 5, 0, 8), "unreadable");
	expect_text(1, "unreadable");
}
