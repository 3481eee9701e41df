/* The orders of the lists that can have 100,000 rows, which are too many to compare in pairs. */
#include "base/alloc.h"
#include "base/key_sort.h"
#include "model/tree.h"

#include <endian.h>

enum field {
	FIELD_NONE,
	FIELD_PARENT,
	FIELD_SELF,
	FIELD_TOTAL,
	FIELD_LABEL,
	FIELD_IMAGE,
};

enum {
	MOST_FIELDS = 6,
	READ_AHEAD = 8
};

/* Rows that are equal before `field`, and in the first `offset` bytes of that one. */
struct tie {
	size_t first, count;
	const enum field *field;
	size_t offset;
};

static uint64_t text_key(const char *text)
{
	uint64_t bytes = 0;

	memcpy(&bytes, text, strnlen(text, sizeof(bytes)));
	return be64toh(bytes);
}

static uint64_t key_of(const struct tree_node *node, const struct tie *tie)
{
	switch (*tie->field) {
	case FIELD_PARENT:
		return node->parent;
	case FIELD_SELF:
		return ~node->self;
	case FIELD_TOTAL:
		return ~node->total;
	case FIELD_LABEL:
		return text_key(node->label + tie->offset);
	default:
		return node->image ? text_key(node->image->name + tie->offset) : 0;
	}
}

/* False, with the keys in no useful state, unless all the rows have a place in the alphabet. */
static bool read_label_places(const struct tree *tree, struct keyed *rows, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!(rows[i].key = tree_at(tree, rows[i].index)->label_place))
			return false;
	return true;
}

static void read_keys(const struct tree *tree, struct keyed *rows, const struct tie *tie)
{
	for (size_t i = 0; i < tie->count; i++) {
		if (i + 2 * READ_AHEAD < tie->count) {
			__builtin_prefetch(&tree_at(tree, rows[i + 2 * READ_AHEAD].index)->label);
			if (*tie->field == FIELD_LABEL)
				__builtin_prefetch(
					tree_at(tree, rows[i + READ_AHEAD].index)->label +
					tie->offset);
		}
		rows[i].key = key_of(tree_at(tree, rows[i].index), tie);
	}
}

static struct tie next_tie(const struct tie *tie, uint64_t key, size_t first, size_t count)
{
	bool is_text = *tie->field == FIELD_LABEL || *tie->field == FIELD_IMAGE;

	return is_text && (uint8_t)key
		       ? (struct tie){ first, count, tie->field, tie->offset + sizeof(key) }
		       : (struct tie){ first, count, tie->field + 1, 0 };
}

void tree_rank(struct tree *tree, enum sort_key sort)
{
	static const enum field orders[SORT_KEY_COUNT][MOST_FIELDS] = {
		[SORT_SELF] = { FIELD_PARENT, FIELD_SELF, FIELD_TOTAL, FIELD_LABEL },
		[SORT_TOTAL] = { FIELD_PARENT, FIELD_TOTAL, FIELD_SELF, FIELD_LABEL },
		[SORT_NAME] = { FIELD_PARENT, FIELD_LABEL },
		[SORT_IMAGE] = { FIELD_PARENT, FIELD_IMAGE, FIELD_SELF, FIELD_TOTAL, FIELD_LABEL },
	};
	size_t count = MAX(tree->nodes.count, 1) - 1;
	struct keyed *rows = xmalloc((2 * count + 1) * sizeof(*rows));
	VEC(struct tie) ties = { 0 };
	u32_vec order = { 0 };

	for (size_t i = 0; i < count; i++)
		rows[i].index = (uint32_t)i + 1;
	vec_push(&ties, { 0, count, orders[sort], 0 });
	while (ties.count) {
		struct tie tie = ties.items[--ties.count];
		size_t end = tie.first + tie.count;

		if (*tie.field == FIELD_LABEL &&
		    read_label_places(tree, rows + tie.first, tie.count)) {
			key_sort(rows + tie.first, rows + count, tie.count);
			continue;
		}
		read_keys(tree, rows + tie.first, &tie);
		key_sort(rows + tie.first, rows + count, tie.count);
		for (size_t first = tie.first, past = first; first < end; first = past) {
			while (past < end && rows[past].key == rows[first].key)
				past++;

			struct tie rest = next_tie(&tie, rows[first].key, first, past - first);
			if (rest.count > 1 && *rest.field)
				vec_push(&ties, rest);
		}
	}
	for (size_t i = 0; i < count; i++)
		vec_push(&order, rows[i].index);
	tree_link(tree, &order);
	vec_free(&order);
	vec_free(&ties);
	free(rows);
}
