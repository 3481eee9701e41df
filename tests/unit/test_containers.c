#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/vec.h"
#include "unit.h"

static void expect_items(const u32_vec *vec, const uint32_t *items, size_t count)
{
	assert_int_equal(vec->count, count);
	assert_memory_equal(vec->items, items, count * sizeof(*items));
}

#define EXPECT_ITEMS(vec, ...)                                                                     \
	expect_items(vec, (const uint32_t[]){ __VA_ARGS__ },                                       \
		     ARRAY_SIZE(((const uint32_t[]){ __VA_ARGS__ })))

TEST(a_vec_keeps_its_order_through_every_edit)
{
	static const uint32_t more[] = { 4, 5, 6 };
	u32_vec vec = { 0 };

	vec_insert(&vec, 0, 3);
	vec_insert(&vec, 0, 1);
	vec_insert(&vec, 1, 2);
	vec_append(&vec, more, ARRAY_SIZE(more));
	EXPECT_ITEMS(&vec, 1, 2, 3, 4, 5, 6);
	vec_erase(&vec, 1, 2);
	vec_erase(&vec, 3, 1);
	EXPECT_ITEMS(&vec, 1, 4, 5);
	vec_extend(&vec, 5);
	vec_extend(&vec, 2);
	EXPECT_ITEMS(&vec, 1, 4, 5, 0, 0);
	assert_int_equal(u32_vec_find(&vec, 5), 2);
	assert_false(u32_vec_has(&vec, 6));
	vec_free(&vec);
}

TEST(a_vec_can_push_one_of_its_own_items_while_it_grows)
{
	u32_vec vec = { 0 };

	vec_push(&vec, 0);
	while (vec.count < 1000)
		vec_push(&vec, *vec_last(&vec) + 2);
	for (size_t i = 0; i < vec.count; i++)
		assert_int_equal(vec.items[i], 2 * i);
	vec_free(&vec);
}

TEST(a_sorted_vec_counts_its_items_up_to_a_limit)
{
	static const uint64_t keys[] = { 10, 20, 20, 30 };
	static const size_t cases[][2] = { { 9, 0 }, { 10, 1 }, { 20, 3 }, { 29, 3 }, { 99, 4 } };
	VEC(struct map_entry) vec = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		vec_push(&vec, { .key = keys[i] });
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(vec_count_up_to(&vec, key, cases[i][0]), cases[i][1]);
	vec_free(&vec);
}

/* Few keys and many removals make runs that wrap around the end of the table. */
TEST(a_map_agrees_with_an_array_through_random_edits)
{
	uint64_t expected[48] = { 0 };
	struct map map = { 0 };

	for (uint64_t step = 1; step < 20000; step++) {
		uint64_t random = hash_mix(1, step), changed = random % ARRAY_SIZE(expected);
		size_t present = 0, visited = 0;

		if (random >> 63) {
			map_remove(&map, changed);
			expected[changed] = 0;
		} else {
			map_insert(&map, changed)->value += step;
			expected[changed] += step;
		}
		for (uint64_t key = 0; key < ARRAY_SIZE(expected); key++) {
			assert_int_equal(map_value(&map, key), expected[key]);
			present += expected[key] != 0;
		}
		map_foreach(entry, &map)
			visited++;
		assert_int_equal(map.count, present);
		assert_int_equal(visited, present);
	}
	map_free(&map);
}

TEST(a_copy_of_a_map_goes_its_own_way)
{
	struct map map = { 0 };

	map_insert(&map, 0)->value = 1;
	map_insert(&map, UINT64_MAX)->value = 2;

	struct map copy = map_copy(&map);
	map_remove(&map, 0);
	map_insert(&copy, UINT64_MAX)->value = 3;
	assert_null(map_find(&map, 0));
	assert_int_equal(map_value(&map, UINT64_MAX), 2);
	assert_int_equal(map_value(&copy, 0), 1);
	assert_int_equal(map_value(&copy, UINT64_MAX), 3);
	map_free(&map);
	map_free(&copy);
}

TEST(an_arena_gives_zeroed_aligned_memory_that_stays_put)
{
	struct arena arena = { 0 };
	const char *first = arena_text(&arena, "first");

	for (size_t size = 1; size < 200000; size = size * 3 + 1) {
		uint8_t *bytes = arena_alloc(&arena, size);

		assert_int_equal((uintptr_t)bytes % sizeof(uint64_t), 0);
		assert_int_equal(bytes[0] | bytes[size - 1], 0);
		memset(bytes, 0xff, size);
	}
	assert_string_equal(first, "first");
	arena_free(&arena);
}

TEST(a_cursor_reads_numbers_and_text)
{
	static const uint8_t bytes[] = { 1, 2, 0, 0, 0xe5, 0x8e, 0x26, 0x80, 0x7f, 'h', 'i', 0 };
	struct cursor cursor = cursor_over(bytes, sizeof(bytes));

	assert_int_equal(cursor_u32(&cursor), 0x201);
	assert_int_equal(cursor_uleb(&cursor), 0x65 | 0x0e << 7 | 0x26 << 14);
	assert_int_equal(cursor_sleb(&cursor), -128);
	assert_string_equal(cursor_text(&cursor), "hi");
	assert_int_equal(cursor_left(&cursor), 0);
	assert_false(cursor.failed);
}

TEST(a_cursor_that_has_run_out_stays_failed)
{
	uint8_t bytes[12];

	memset(bytes, 0xff, sizeof(bytes));

	struct cursor number = cursor_over(bytes, 7), text = number, huge = number;
	struct cursor endless = cursor_over(bytes, sizeof(bytes));
	assert_int_equal(cursor_u64(&number), 0);
	assert_int_equal(cursor_u8(&number), 0);
	assert_string_equal(cursor_text(&text), "");
	assert_null(cursor_take(&huge, UINT64_MAX));
	assert_int_equal(cursor_uleb(&endless), 0);
	assert_true(number.failed && text.failed && huge.failed && endless.failed);
}
