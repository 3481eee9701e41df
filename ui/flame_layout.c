#include "ui/flame_layout.h"

#include "base/units.h"
#include "model/wait_reasons.h"

enum {
	NARROWEST_NAME = 6, /* columns, with the edge and an ellipsis */
	TRUNK_PERCENT = 85,
	ROWS_FOR_EACH_KEPT_FRAME = 8, /* the end of a trunk is the program's own, and stays */
	FEWEST_KEPT_FRAMES = 2,
	SHORTEST_FOLD = 3,
	NARROWEST_FOLD = 20, /* columns, away from the trunk */
	SLACK_ROWS = 4,	     /* by which warnings and notes change the height of a pane */
	LISTED_OF_A_REST = 8,
};

struct placer {
	struct flame *flame;
	const struct tree *tree;
	double scale; /* columns for each sample */
	size_t kept_frames;
	bool folds;
	bool is_tight; /* it is too deep for its pane, so all that can be folded is */
};

static enum hue hue_of(const struct tree_node *node)
{
	static const char *const languages[HUE_OTHER] = {
		[HUE_NATIVE] = "native", [HUE_KERNEL] = "kernel",	  [HUE_PYTHON] = "python",
		[HUE_JAVA] = "java",	 [HUE_JAVASCRIPT] = "javascript",
	};
	enum hue hue = 0;

	if (!node->function || node->function->flags & FUNCTION_MARKER)
		return HUE_OTHER;
	while (hue < HUE_OTHER && strcmp(languages[hue], image_language(node->image)) != 0)
		hue++;
	return hue;
}

static int column_of(const struct placer *placer, uint64_t samples)
{
	return (int)((double)samples * placer->scale + 0.5);
}

static bool can_be_named(const struct placer *placer, uint32_t node)
{
	return (double)tree_at(placer->tree, node)->total * placer->scale >= NARROWEST_NAME;
}

/* Its members are the last ones added. It differs in shade from its left neighbour, or its parent.
 */
static void add_box(struct placer *placer, struct flame_box box, const struct flame_box *parent)
{
	struct flame *flame = placer->flame;
	const struct flame_box *left = flame->boxes.count ? vec_last(&flame->boxes) : NULL;

	box.first = flame->members.count - box.count;
	box.row = parent->row + 1;
	box.x = column_of(placer, box.start);
	box.width = column_of(placer, box.start + box.total) - box.x;
	box.hue = box.kind == BOX_FRAME
			  ? hue_of(tree_at(placer->tree, flame->members.items[box.first]))
			  : HUE_OTHER;
	box.is_second_shade = left && left->row == box.row && left->hue == box.hue &&
					      left->x + left->width == box.x
				      ? !left->is_second_shade
				      : parent->hue == box.hue && !parent->is_second_shade;
	/* Rounding alone would give a whole column to any sliver on a boundary. */
	if ((double)box.total * placer->scale >= 1)
		vec_push(&flame->boxes, box);
}

/* The child that carries the trunk on, or 0. Nothing that could be named may branch off. */
static uint32_t next_in_trunk(const struct placer *placer, uint32_t node, uint64_t whole)
{
	const struct tree_node *above = tree_at(placer->tree, node);
	uint32_t next = 0;

	tree_foreach_child(child, placer->tree, node) {
		if (units_ratio(tree_at(placer->tree, child)->total, whole) * 100 >= TRUNK_PERCENT)
			next = child;
		else if (can_be_named(placer, child))
			return 0;
	}
	/* Else one hot system call would fold away the function that makes it. */
	return next && above->function && hue_of(tree_at(placer->tree, next)) == HUE_KERNEL &&
			       hue_of(above) != HUE_KERNEL
		       ? 0
		       : next;
}

/* Away from a thread's trunk, the user's own Python, Java and JavaScript is what they have come
 * for. */
static bool must_show(const struct tree_node *node)
{
	return function_is_in_script(node->function) && function_is_own(node->function);
}

/* Returns false, having added nothing, unless enough frames below the box can be folded. */
static bool fold_below(struct placer *placer, const struct flame_box *top, bool is_trunk)
{
	u32_vec *members = &placer->flame->members;
	size_t first = members->count, kept = placer->is_tight ? 1 : placer->kept_frames;

	if (!placer->folds || top->kind != BOX_FRAME ||
	    !(is_trunk || (placer->is_tight && top->width >= NARROWEST_FOLD)))
		return false;
	for (uint32_t node = members->items[top->first];
	     (node = next_in_trunk(placer, node, top->total));) {
		vec_push(members, node);
		if (!is_trunk && must_show(tree_at(placer->tree, node)))
			break;
	}
	if (members->count - first < kept + SHORTEST_FOLD) {
		members->count = first;
		return false;
	}
	members->count -= kept;
	add_box(placer,
		(struct flame_box){ BOX_FOLD, .count = members->count - first, .start = top->start,
				    .total = tree_at(placer->tree, members->items[first])->total },
		top);
	return true;
}

struct rest {
	u32_vec widest;
	size_t count;
	uint64_t total;
};

static void add_to_rest(struct rest *rest, const struct tree *tree, uint32_t node)
{
	size_t place = rest->widest.count;

	while (place &&
	       tree_at(tree, rest->widest.items[place - 1])->total < tree_at(tree, node)->total)
		place--;
	vec_insert(&rest->widest, place, node);
	rest->widest.count = MIN(rest->widest.count, LISTED_OF_A_REST);
	rest->count++;
	rest->total += tree_at(tree, node)->total;
}

/* What branches off within a fold joins the rest below it. */
static void add_children(struct placer *placer, const struct flame_box *parent, uint32_t node)
{
	u32_vec *members = &placer->flame->members;
	uint64_t start = parent->start;
	struct rest rest = { 0 };

	tree_foreach_child(child, placer->tree, node) {
		uint64_t total = tree_at(placer->tree, child)->total;

		if (!can_be_named(placer, child)) {
			add_to_rest(&rest, placer->tree, child);
			continue;
		}
		vec_push(members, child);
		add_box(placer,
			(struct flame_box){ BOX_FRAME, .count = 1, .start = start, .total = total },
			parent);
		start += total;
	}
	for (size_t i = parent->first;
	     parent->kind == BOX_FOLD && i + 1 < parent->first + parent->count; i++)
		tree_foreach_child(child, placer->tree, members->items[i])
			if (child != members->items[i + 1])
				add_to_rest(&rest, placer->tree, child);
	vec_append(members, rest.widest.items, rest.widest.count);
	if (rest.count)
		add_box(placer,
			(struct flame_box){ BOX_REST, .count = rest.widest.count,
					    .merged = rest.count, .start = start,
					    .total = rest.total },
			parent);
	vec_free(&rest.widest);
}

/* The zoomed node and its ancestors, each as wide as the screen. */
static void add_path(struct placer *placer, uint32_t zoom, const struct flame_box *sky)
{
	struct flame *flame = placer->flame;
	struct flame_box above = *sky;
	u32_vec path = { 0 };

	for (uint32_t node = zoom; node; node = tree_at(placer->tree, node)->parent)
		vec_insert(&path, 0, node);
	for (size_t i = 0, count; i < path.count; i += count, above = *vec_last(&flame->boxes)) {
		count = placer->folds && i == 1 &&
					path.count >= 2 + SHORTEST_FOLD + placer->kept_frames
				? path.count - 2
				: 1;
		vec_append(&flame->members, &path.items[i], count);
		add_box(placer,
			(struct flame_box){ count > 1 ? BOX_FOLD : BOX_FRAME, .count = count,
					    .total = sky->total },
			&above);
	}
	vec_free(&path);
}

static void place_all(struct placer *placer, uint32_t zoom, uint64_t total)
{
	struct flame *flame = placer->flame;
	const struct flame_box sky = { .total = total, .row = -1, .hue = HUE_COUNT };

	flame->boxes.count = flame->members.count = 0;
	if (zoom)
		add_path(placer, zoom, &sky);
	else
		add_children(placer, &sky, 0);
	for (size_t i = zoom ? flame->boxes.count - 1 : 0; i < flame->boxes.count; i++) {
		const struct flame_box box = flame->boxes.items[i];

		if (box.kind != BOX_REST && !fold_below(placer, &box, !zoom && !box.row))
			add_children(placer, &box, flame_main_member(flame, &box));
	}
}

void flame_lay_out(struct flame *flame, const struct tree *tree, int width, int height,
		   bool is_inverted)
{
	uint32_t zoom = tree_find(tree, flame->zoom_key);
	uint64_t total = 0;

	zoom = zoom && tree_at(tree, zoom)->total ? zoom : 0;
	tree_foreach_child(top, tree, 0)
		total += tree_at(tree, top)->total;
	total = MAX(zoom ? tree_at(tree, zoom)->total : total, 1);

	/* A hair more, so that a box of all the samples is never rounded to less than a column. */
	struct placer placer = { flame,
				 tree,
				 (width + 0.001) / (double)total,
				 (size_t)MAX(height / ROWS_FOR_EACH_KEPT_FRAME, FEWEST_KEPT_FRAMES),
				 !flame->is_unfolded && !is_inverted,
				 .is_tight = height <= flame->tight_height && flame->tight_height };
	place_all(&placer, zoom, total);
	if (placer.is_tight || !placer.folds || height <= 0 || !flame->boxes.count ||
	    vec_last(&flame->boxes)->row < height)
		return;
	flame->tight_height = height + SLACK_ROWS;
	placer.is_tight = true;
	place_all(&placer, zoom, total);
}

const struct flame_box *flame_box_of(const struct flame *flame, uint32_t node)
{
	vec_foreach(box, &flame->boxes)
		for (size_t i = 0; i < box->count; i++)
			if (flame_members(flame, box)[i] == node)
				return box;
	return NULL;
}

void flame_free(struct flame *flame)
{
	vec_free(&flame->boxes);
	vec_free(&flame->members);
}
