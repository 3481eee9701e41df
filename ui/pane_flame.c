/* All sampled stacks as a flame graph, with the roots at the top. */
#include "ui/state.h"

/* The page only says which view is needed; the pane keeps its own cursor. */
static const struct table flame_table = { .view = VIEW_STACKS };

static const struct tree *stacks_of(const struct ui *ui)
{
	return &ui->view->snapshot->views[VIEW_STACKS];
}

static struct page *page(struct ui *ui)
{
	return ui_page_of(ui, &flame_table);
}

static uint64_t total_below(const struct tree *tree, uint32_t node)
{
	uint64_t total = 0;

	if (node)
		return tree_at(tree, node)->total;
	tree_foreach_child(child, tree, 0)
		total += tree_at(tree, child)->total;
	return total;
}

/* The zoomed node fills the width, below its ancestors. Boxes under a column are left out. */
static void lay_out(struct flame *flame, const struct tree *tree, int width)
{
	uint32_t zoom = tree_find(tree, flame->zoom_key);
	double scale = width / (double)MAX(total_below(tree, zoom), 1);
	u64_vec next_start = { 0 }; /* by depth, in samples */
	bool descend = true;

	flame->boxes.count = 0;
	for (uint32_t above = zoom; above; above = tree_at(tree, above)->parent)
		vec_insert(&flame->boxes, 0,
			   (struct flame_box){ above, (int)tree_at(tree, above)->depth - 1, 0,
					       width });

	uint32_t zoom_depth = (uint32_t)flame->boxes.count;
	for (uint32_t index = zoom; (index = tree_next(tree, index, descend)) &&
				    tree_at(tree, index)->depth > zoom_depth;) {
		const struct tree_node *node = tree_at(tree, index);

		vec_extend(&next_start, (size_t)node->depth + 2);

		uint64_t start = next_start.items[node->depth];
		int x = (int)((double)start * scale + 0.5),
		    end = (int)((double)(start + node->total) * scale + 0.5);
		next_start.items[node->depth] += node->total;
		next_start.items[node->depth + 1] = start;
		/* Rounding alone would give a whole column to any sliver on a boundary. */
		descend = end > x && (double)node->total * scale >= 1;
		if (descend)
			vec_push(&flame->boxes, { index, (int)node->depth - 1, x, end - x });
	}
	vec_free(&next_start);
}

static const struct flame_box *box_of(const struct flame *flame, uint32_t node)
{
	vec_foreach(box, &flame->boxes)
		if (box->node == node)
			return box;
	return NULL;
}

static void set_cursor(struct flame *flame, const struct tree_node *node, bool zooms)
{
	flame->cursor_key = node->key;
	flame->cursor_name = hash_text(0, node->label);
	if (zooms)
		flame->zoom_key = node->key;
}

/* A path goes when its samples leave the window, or when a caller gets its real name. */
static void move_to_widest_namesake(struct flame *flame, const struct tree *tree)
{
	int widest = 0;

	vec_foreach(box, &flame->boxes) {
		const struct tree_node *node = tree_at(tree, box->node);

		if (box->width > widest && hash_text(0, node->label) == flame->cursor_name) {
			widest = box->width;
			flame->cursor_key = node->key;
		}
	}
}

static void update(struct ui *ui)
{
	const struct tree *tree = stacks_of(ui);

	lay_out(&ui->flame, tree, MAX(ui->areas[PANE_FLAME].width, 1));
	if (ui->flame.cursor_key && !tree_find(tree, ui->flame.cursor_key))
		move_to_widest_namesake(&ui->flame, tree);
}

static uint32_t cursor_node(const struct ui *ui)
{
	const struct tree *tree = stacks_of(ui);
	uint32_t node = tree_find(tree, ui->flame.cursor_key);

	return node ? node : tree_find(tree, ui->flame.zoom_key) ?: tree_costliest_child(tree, 0);
}

static const struct tree_node *selected(struct ui *ui)
{
	uint32_t node = cursor_node(ui);

	return node ? tree_at(stacks_of(ui), node) : NULL;
}

/* Zooms to a node that is too narrow to have a box. */
static void select_node(struct ui *ui, uint32_t node)
{
	if (!node)
		return;
	set_cursor(&ui->flame, tree_at(stacks_of(ui), node), !box_of(&ui->flame, node));
	update(ui);
}

static enum style box_style(const struct ui *ui, const struct tree_node *node)
{
	if (ui->search && node_matches(node, ui->search))
		return STYLE_FLAME_MATCH;
	if (!node->function || node->function->flags & (FUNCTION_MARKER | FUNCTION_INLINED))
		return STYLE_FLAME_OTHER;
	if (node->image->kind == IMAGE_KERNEL)
		return STYLE_FLAME_KERNEL;
	return node->image->id % 2 ? STYLE_FLAME_USER : STYLE_FLAME_USER_2;
}

static void draw_amounts(struct line *line, const struct snapshot *snapshot,
			 const struct tree_node *node)
{
	if (snapshot->before) {
		char *change = diff_phrase(snapshot, VIEW_STACKS, ROW_TOTAL,
					   change_of_row(snapshot, VIEW_STACKS, node, ROW_TOTAL));

		line_print(line, STYLE_STRONG, " %s  ", change);
		free(change);
		return;
	}
	line_print(line, STYLE_STRONG, " %s", units_share(node->total, snapshot->samples).text);
	if (snapshot->unit != UNIT_SAMPLES)
		line_print(line, STYLE_STRONG, " (%s)", summary_amount(snapshot, node->total).text);
	line_print(line, STYLE_PLAIN, " total, %s self  ",
		   units_share(node->self, snapshot->samples).text);
}

static void draw_details(const struct ui *ui, struct line line, const struct tree_node *node)
{
	static const char hint[] = "arrows move";

	draw_amounts(&line, ui->view->snapshot, node);
	line_print(&line, STYLE_STRONG, "%s%s", node->label, summary_inline_mark(node->function));
	line_print(&line, STYLE_DIM, "  %s",
		   node->image ? node->image->name : "threads of this name");
	if (ui->focus == PANE_FLAME && line.x + (int)sizeof(hint) < line.end) {
		line_fill(&line, STYLE_PLAIN, " ", line.end - (int)sizeof(hint));
		line_put(&line, STYLE_DIM, hint);
	}
}

static void draw(struct ui *ui, struct area area)
{
	struct flame *flame = &ui->flame;
	const struct tree *tree = stacks_of(ui);

	update(ui);

	const struct tree_node *cursor = tree_at(tree, cursor_node(ui));
	int cursor_row = (int)cursor->depth - 1;
	draw_details(ui, line_in(area, 0), cursor);
	flame->area = (struct area){ area.top + 1, area.height - 1, area.width };
	/* Keep some of the cursor's callees in view. */
	flame->top = MAX(MIN(flame->top, cursor_row), cursor_row - flame->area.height * 2 / 3);
	vec_foreach(box, &flame->boxes) {
		const struct tree_node *node = tree_at(tree, box->node);
		struct line line = line_in(flame->area, box->row - flame->top);

		line.x = box->x;
		line.end = MIN(line.end, box->x + box->width);
		line.is_selected = node == cursor && ui->focus == PANE_FLAME;
		line_put(&line, box_style(ui, node), terminal_glyphs()->box_edge);
		if (box->width > 2)
			line_print(&line, box_style(ui, node), "%s%s",
				   node_label_within(node, box->width - 1),
				   summary_inline_mark(node->function));
		line_fill(&line, box_style(ui, node), " ", line.end);
	}
}

/* Each sample counts once, however many of its frames match. */
static uint64_t count_matching(const struct tree *tree, const char *search)
{
	uint64_t matching = 0;
	bool descend = true;

	for (uint32_t node = 0; (node = tree_next(tree, node, descend));) {
		descend = !node_matches(tree_at(tree, node), search);
		matching += descend ? 0 : tree_at(tree, node)->total;
	}
	return matching;
}

static void describe(struct ui *ui, text_buffer *title)
{
	const struct tree *tree = stacks_of(ui);
	uint32_t zoom = tree_find(tree, ui->flame.zoom_key);

	if (ui->search)
		text_append_item(
			title, "'%s' matches %s", ui->search,
			units_share(count_matching(tree, ui->search), ui->view->snapshot->samples)
				.text);
	if (ui->query.inverted)
		text_append_item(title, "leaves first");
	if (zoom)
		text_append_item(title, "zoomed to %s", tree_at(tree, zoom)->label);
	title_add_zoom(ui, title);
}

static uint32_t neighbour(const struct flame *flame, uint32_t node, int direction)
{
	const struct flame_box *from = box_of(flame, node);

	for (ptrdiff_t i = from ? from - flame->boxes.items + direction : -1;
	     i >= 0 && i < (ptrdiff_t)flame->boxes.count; i += direction)
		if (flame->boxes.items[i].row == from->row)
			return flame->boxes.items[i].node;
	return 0;
}

/* Above the zoom that is the next step towards it, which need not be the costliest. */
static uint32_t widest_child(const struct flame *flame, const struct tree *tree, uint32_t node)
{
	uint32_t widest = 0;

	vec_foreach(box, &flame->boxes)
		if (tree_at(tree, box->node)->parent == node &&
		    (!widest || tree_at(tree, box->node)->total > tree_at(tree, widest)->total))
			widest = box->node;
	return widest;
}

/* Goes down the widest boxes by `rows`, or up if that is negative, for as far as there are any. */
static uint32_t travel(const struct flame *flame, const struct tree *tree, uint32_t node, long rows)
{
	for (uint32_t next; rows; rows += rows < 0 ? 1 : -1, node = next) {
		next = rows < 0 ? tree_at(tree, node)->parent : widest_child(flame, tree, node);
		if (!next)
			break;
	}
	return node;
}

static void click(struct ui *ui, int x, int y)
{
	uint32_t node = 0;

	vec_foreach(box, &ui->flame.boxes)
		if (box->row == y - ui->flame.area.top + ui->flame.top && x >= box->x &&
		    x < box->x + box->width)
			node = box->node;
	select_node(ui, node);
}

static bool act(struct ui *ui, enum action action)
{
	const struct tree *tree = stacks_of(ui);
	uint32_t node = cursor_node(ui);
	long rows = action == ACTION_PARENT ? -1 : action_rows(action, ui->flame.area.height);

	if (action == ACTION_INVERT) {
		ui->query.inverted = !ui->query.inverted;
		ui->flame.zoom_key = ui->flame.cursor_key = 0;
		return true;
	}
	if (!node)
		return false;
	if (action == ACTION_DOWN || action == ACTION_COSTLIEST)
		select_node(ui, widest_child(&ui->flame, tree, node)
					?: tree_costliest_child(tree, node));
	else if (rows)
		select_node(ui, travel(&ui->flame, tree, node, rows));
	else if (action == ACTION_COLLAPSE || action == ACTION_EXPAND)
		select_node(ui, neighbour(&ui->flame, node, action == ACTION_COLLAPSE ? -1 : 1));
	else if (action == ACTION_ENTER)
		set_cursor(&ui->flame, tree_at(tree, node), true);
	else if (action == ACTION_BACK && tree_find(tree, ui->flame.zoom_key))
		ui->flame.zoom_key = 0;
	else
		return false;
	update(ui);
	return true;
}

const struct pane flame_pane = {
	"Flame",
	page,
	describe,
	ui_no_samples_text,
	NULL,
	act,
	update,
	draw,
	selected,
	select_node,
	click,
	.footer = (const enum action[]){ ACTION_ENTER, ACTION_BACK, ACTION_SEARCH,
					 ACTION_NEXT_MATCH, ACTION_INVERT, ACTION_RELATIVES,
					 ACTION_TRACE, ACTION_PROBE, ACTION_ANNOTATE, ACTION_FREEZE,
					 ACTION_NEXT_PANE, ACTION_NONE },
};
