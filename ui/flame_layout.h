/* Where the boxes of a flame graph go, so that a small screen still names what matters. */
#pragma once

#include "model/tree.h"
#include "ui/terminal.h"

enum box_kind {
	BOX_FRAME,
	BOX_FOLD, /* callers through which nearly all of a box's samples go, in one row */
	BOX_REST, /* siblings that are each too narrow for a name */
};

struct flame_box {
	enum box_kind kind;
	/* Its nodes, in `members`: a fold's from the outermost, and the widest few of a rest. */
	size_t first, count;
	size_t merged;	       /* all that a rest stands for */
	uint64_t start, total; /* in samples */
	int row, x, width;
	enum hue hue;
	bool is_second_shade;
};

struct flame {
	uint64_t cursor_key, zoom_key;
	uint64_t cursor_name; /* a hash of its label */
	bool is_unfolded;     /* by the user */
	int tight_height; /* it has been too deep for so many rows. That stays, so that rows hold
			     still */
	VEC(struct flame_box) boxes; /* row by row, and left to right */
	u32_vec members;
	int top;
};

/* The zoomed node fills the width, below its ancestors. Leaves first, nothing is folded. */
void flame_lay_out(struct flame *flame, const struct tree *tree, int width, int height,
		   bool is_inverted);
/* NULL if the node is in no box, or is one of the many narrowest of a rest. */
const struct flame_box *flame_box_of(const struct flame *flame, uint32_t node);
void flame_free(struct flame *flame);

static inline const uint32_t *flame_members(const struct flame *flame, const struct flame_box *box)
{
	return &flame->members.items[box->first];
}

/* The one that the cursor goes to: a fold's innermost, and the widest of a rest. */
static inline uint32_t flame_main_member(const struct flame *flame, const struct flame_box *box)
{
	return flame_members(flame, box)[box->kind == BOX_FOLD ? box->count - 1 : 0];
}
