#include "base/text.h"
#include "model/tree.h"
#include "unit.h"

/* Each letter of `path` is a level. */
static uint32_t add_path(struct tree *tree, const char *path, uint64_t weight)
{
	static const char *const labels[] = { "a", "b", "c", "d" };
	uint32_t index = 0;

	for (; *path; path++) {
		index = tree_child(tree, index, (uint64_t)*path);
		tree_at(tree, index)->label = labels[*path - 'a'];
		tree_at(tree, index)->total += weight;
	}
	tree_at(tree, index)->self += weight;
	return index;
}

static void expect_rows(const struct tree *tree, uint32_t deepest, const char *expected)
{
	text_buffer rows = { 0 };

	for (uint32_t index = tree_next(tree, 0, true); index;) {
		const struct tree_node *node = tree_at(tree, index);

		text_append(&rows, "%.*s%s%u ", (int)node->depth - 1, "...", node->label,
			    (unsigned)node->total);
		index = tree_next(tree, index, node->depth < deepest);
	}

	char *text = text_finish(&rows);
	assert_string_equal(text, expected);
	free(text);
}

TEST(a_tree_merges_by_path_and_sorts_each_level)
{
	struct tree tree = { 0 };

	tree_sort(&tree, tree_by_total);
	expect_rows(&tree, 3, "");
	add_path(&tree, "c", 4);
	add_path(&tree, "bd", 1);
	add_path(&tree, "bab", 2);
	add_path(&tree, "bab", 3);
	add_path(&tree, "a", 4);
	tree_sort(&tree, NULL);
	expect_rows(&tree, 3, "c4 b6 .d1 .a5 ..b5 a4 ");
	tree_sort(&tree, tree_by_total);
	expect_rows(&tree, 3, "b6 .a5 ..b5 .d1 a4 c4 ");
	tree_sort(&tree, tree_by_self);
	expect_rows(&tree, 2, "a4 c4 b6 .d1 .a5 ");
	tree_free(&tree);
}

TEST(a_row_has_the_same_key_in_every_tree)
{
	struct tree first = { 0 }, second = { 0 };
	uint32_t row = add_path(&first, "ab", 1);
	uint64_t key = tree_at(&first, row)->key;

	add_path(&second, "ba", 1);
	assert_int_equal(tree_find(&second, key), 0);
	row = add_path(&second, "ab", 1);
	assert_int_equal(tree_find(&second, key), row);
	assert_string_equal(tree_top_of(&second, tree_at(&second, row))->label, "a");
	tree_free(&first);
	tree_free(&second);
}
