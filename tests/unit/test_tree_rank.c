#include "base/arena.h"
#include "model/tree.h"
#include "unit.h"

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
