#include "annotate/jump_arrows.h"

#include "base/map.h"

/* All the jumps to one row share a line. */
struct bundle {
	size_t target, top, bottom;
	int lane; /* 0 is next to the code; -1 if there was no room */
};

typedef VEC(struct bundle) bundle_vec;

static bundle_vec collect_bundles(struct code_row *const *rows, size_t count)
{
	struct map row_at = { 0 }, bundle_to = { 0 }; /* both hold one more than the index */
	bundle_vec bundles = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!rows[i]->is_source)
			map_insert(&row_at, rows[i]->address)->value = i + 1;
	for (size_t i = 0; i < count; i++) {
		size_t target =
			rows[i]->flow == FLOW_JUMP ? map_value(&row_at, rows[i]->target) : 0;

		if (!target--)
			continue;

		struct map_entry *known = map_insert(&bundle_to, target);
		if (!known->value || !bundles.items) {
			vec_push(&bundles, { target, target, target, -1 });
			known->value = bundles.count;
		}

		struct bundle *bundle = &bundles.items[known->value - 1];
		bundle->top = MIN(bundle->top, i);
		bundle->bottom = MAX(bundle->bottom, i);
	}
	map_free(&row_at);
	map_free(&bundle_to);
	return bundles;
}

static int shortest_first(const void *left, const void *right)
{
	const struct bundle *a = left, *b = right;

	return a->bottom - a->top != b->bottom - b->top
		       ? COMPARE(a->bottom - a->top, b->bottom - b->top)
		       : COMPARE(a->target, b->target);
}

/* Returns how many lanes are in use. Short jumps get the inner ones, so that loops nest. */
static int assign_lanes(bundle_vec *bundles, size_t count)
{
	uint8_t *taken = xcalloc(count, 1); /* by row: a bit for each lane */
	int lanes = 0;

	vec_sort(bundles, shortest_first);
	vec_foreach(bundle, bundles) {
		unsigned blocked = 0;

		for (size_t row = bundle->top;
		     row <= bundle->bottom && blocked + 1 < 1U << JUMP_LANES; row++)
			blocked |= taken[row];

		int lane = __builtin_ctz(~blocked);
		if (lane >= JUMP_LANES)
			continue;
		for (size_t row = bundle->top; row <= bundle->bottom; row++)
			taken[row] |= (uint8_t)(1U << lane);
		bundle->lane = lane;
		lanes = MAX(lanes, lane + 1);
	}
	free(taken);
	return lanes;
}

static void draw_bundle(struct code_row *const *rows, const struct bundle *bundle, int lanes)
{
	int column = lanes - 1 - bundle->lane;

	for (size_t row = bundle->top; bundle->lane >= 0 && row <= bundle->bottom; row++) {
		char *arrows = rows[row]->arrows;
		bool joins = row == bundle->target ||
			     (rows[row]->flow == FLOW_JUMP &&
			      rows[row]->target == rows[bundle->target]->address);

		arrows[column] = (char)(!joins			? '|'
					: row == bundle->top	? '/'
					: row == bundle->bottom ? '\\'
								: '+');
		for (int i = column + 1; joins && i <= lanes; i++)
			arrows[i] = (char)(arrows[i] == ' ' ? '-' : arrows[i]);
	}
	rows[bundle->target]->arrows[lanes] = '>';
}

void jump_arrows_draw(struct code_row *const *rows, size_t count)
{
	bundle_vec bundles = collect_bundles(rows, count);
	int lanes = assign_lanes(&bundles, count);

	for (size_t i = 0; lanes && i < count; i++)
		memset(rows[i]->arrows, ' ', (size_t)lanes + 1);
	vec_foreach(bundle, &bundles)
		draw_bundle(rows, bundle, lanes);
	vec_free(&bundles);
}
