#include "base/arena.h"
#include "model/alphabet.h"
#include "model/tree.h"
#include "unit.h"

#include <stdio.h>

enum {
	ROWS = 5000
};

static int by_image(const struct tree_node *a, const struct tree_node *b)
{
	return strcmp(a->image->name, b->image->name) ?: tree_by_self(a, b);
}

/* Few values of each field, so that there are ties at every step. */
static void fill(struct tree *tree, struct arena *labels)
{
	static const struct image images[] = { { .name = "libsame-prefix.so.1" },
					       { .name = "libsame-prefix.so" },
					       { .name = "eight---" } };
	static const uint64_t counts[] = { 0, 1, 255, 256, UINT64_C(1) << 40, UINT64_MAX };

	for (uint64_t row = 0; row < ROWS; row++) {
		uint64_t random = hash_mix(row, 0);
		uint32_t index = tree_child(tree, (uint32_t)(random % MIN(row + 1, 3)), row);
		struct tree_node *node = tree_at(tree, index);
		char label[] = "a_common_prefix_\xc3\xa9_0123456";

		label[hash_mix(random, 1) % (sizeof(label) - 1)] = 'm';
		label[hash_mix(random, 2) % sizeof(label)] = '\0';
		node->label = arena_text(labels, label);
		node->self = counts[hash_mix(random, 3) % ARRAY_SIZE(counts)];
		node->total = counts[hash_mix(random, 4) % ARRAY_SIZE(counts)];
		node->image = &images[hash_mix(random, 5) % ARRAY_SIZE(images)];
	}
}

TEST(a_row_that_was_added_without_indexing_is_found)
{
	const struct function first = { .id = 7, .name = "first" },
			      second = { .id = 9, .name = "second" };
	struct tree indexed = { 0 }, lazy = { 0 };
	uint32_t row = tree_function_child(&indexed, 0, &second);
	uint64_t key = tree_at(&indexed, row)->key;

	tree_add_function(&lazy, &first);
	assert_int_equal(tree_find(&lazy, key), 0);
	row = tree_add_function(&lazy, &second);
	assert_int_equal(tree_find(&lazy, key), row);
	assert_int_equal(tree_function_child(&lazy, 0, &second), row);
	assert_int_equal(tree_find(&lazy, key), row);
	tree_free(&indexed);
	tree_free(&lazy);
}

TEST(ranking_gives_the_order_that_comparing_gives)
{
	tree_order *const orders[SORT_KEY_COUNT] = { tree_by_self, tree_by_total, tree_by_label,
						     by_image };
	struct tree ranked = { 0 }, compared = { 0 };
	struct arena labels = { 0 };

	tree_rank(&ranked, SORT_SELF);
	assert_int_equal(tree_next(&ranked, 0, true), 0);
	fill(&ranked, &labels);
	fill(&compared, &labels);
	for (enum sort_key sort = 0; sort < SORT_KEY_COUNT; sort++) {
		uint32_t index = 0;

		tree_rank(&ranked, sort);
		tree_sort(&compared, orders[sort]);
		for (int row = 0; row < ROWS; row++) {
			uint32_t next = tree_next(&compared, index, true);

			assert_int_not_equal(next, 0);
			assert_int_equal(tree_next(&ranked, index, true), next);
			index = next;
		}
		assert_int_equal(tree_next(&ranked, index, true), 0);
	}
	tree_free(&ranked);
	tree_free(&compared);
	arena_free(&labels);
}

TEST(an_alphabet_that_grows_orders_all_names_and_ties_namesakes)
{
	static struct function functions[300];
	struct alphabet alphabet = { 0 };
	struct arena names = { 0 };
	function_vec known = { 0 };

	vec_extend(&known, 1);
	for (uint32_t id = 1; id < ARRAY_SIZE(functions); id++) {
		char name[8];

		snprintf(name, sizeof(name), "f%u", (unsigned)(hash_mix(id, 1) % 200));
		functions[id].name = arena_text(&names, name);
		vec_push(&known, &functions[id]);
		assert_int_equal(alphabet_place(&alphabet, id), 0);
		if (hash_mix(id, 2) % 8)
			continue;
		alphabet_update(&alphabet, &known);
		for (uint32_t a = 1; a <= id; a++)
			for (uint32_t b = 1; b < a; b++)
				assert_int_equal(
					COMPARE(alphabet_place(&alphabet, a),
						alphabet_place(&alphabet, b)),
					COMPARE(strcmp(functions[a].name, functions[b].name), 0));
	}
	assert_true(alphabet.ids.count > 250);
	alphabet_free(&alphabet);
	arena_free(&names);
	vec_free(&known);
}
