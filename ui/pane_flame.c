/* All sampled stacks as a flame graph, with the roots at the top. */
#include "ui/state.h"

enum {
	ROWS_FOR_A_KEY = 10
};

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
		const struct tree_node *node = tree_at(tree, flame_main_member(flame, box));

		if (box->width > widest && hash_text(0, node->label) == flame->cursor_name) {
			widest = box->width;
			flame->cursor_key = node->key;
		}
	}
}

static void update(struct ui *ui)
{
	const struct tree *tree = stacks_of(ui);

	flame_lay_out(&ui->flame, tree, MAX(ui->areas[PANE_FLAME].width, 1), page(ui)->area.height,
		      ui->query.inverted);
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
	set_cursor(&ui->flame, tree_at(stacks_of(ui), node), !flame_box_of(&ui->flame, node));
	update(ui);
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
	const struct flame_box *box = flame_box_of(&ui->flame, tree_index_of(stacks_of(ui), node));

	draw_amounts(&line, ui->view->snapshot, node);
	line_print(&line, STYLE_STRONG, "%s%s", node->label, summary_inline_mark(node->function));
	line_print(&line, STYLE_DIM, "  %s",
		   node->image ? node->image->name : "(all threads with this name)");
	if (box && box->kind == BOX_REST && box->merged > 1)
		line_print(&line, STYLE_DIM, "  one of %s narrow ones",
			   units_count(box->merged).text);
}

/* Of the hues that are in the graph. */
static void draw_colour_key(const struct flame *flame, struct line line, bool is_inverted)
{
	static const char *const names[HUE_OTHER] = { " native ", " kernel ", " Python ", " Java ",
						      " JavaScript " };
	unsigned present = 0;

	vec_foreach(box, &flame->boxes)
		present |= 1U << box->hue;
	for (enum hue hue = 0; terminal_has_colour() && hue < HUE_OTHER; hue++) {
		if (present >> hue & 1) {
			line_put(&line, STYLE_PLAIN, " ");
			line_put(&line, style_of_flame(hue, false), names[hue]);
		}
	}
	line_print(&line, STYLE_DIM, "  Callers are %s. Wider is more. Arrows move.",
		   is_inverted ? "below" : "above");
}

static bool has_match_below(const struct tree *tree, uint32_t top, const char *search)
{
	uint32_t node = top;

	do
		if (node_matches(tree_at(tree, node), search))
			return true;
	while ((node = tree_next(tree, node, true)) &&
	       tree_at(tree, node)->depth > tree_at(tree, top)->depth);
	return false;
}

static enum style box_style(const struct ui *ui, const struct flame_box *box)
{
	const struct tree *tree = stacks_of(ui);

	for (size_t i = 0; ui->search && i < box->count; i++) {
		uint32_t member = flame_members(&ui->flame, box)[i];

		if (box->kind == BOX_REST ? has_match_below(tree, member, ui->search)
					  : node_matches(tree_at(tree, member), ui->search))
			return STYLE_FLAME_MATCH;
	}
	return style_of_flame(box->hue, box->is_second_shade);
}

/* "7 callers: ... > main > serve", with as many of the innermost as there is room for. */
static void draw_fold(struct line *line, enum style style, const struct ui *ui,
		      const struct flame_box *box)
{
	const struct glyphs *glyphs = terminal_glyphs();
	const uint32_t *members = flame_members(&ui->flame, box);
	size_t first = box->count;

	line_print(line, style, "%s %zu callers", glyphs->collapsed, box->count);
	for (int room = line->end - line->x - (int)strlen(": ~"); first; first--)
		if ((room -= text_columns(tree_at(stacks_of(ui), members[first - 1])->label) +
			     (int)strlen(" > ")) < 0)
			break;
	if (first < box->count)
		line_print(line, style, ": %s", first ? glyphs->ellipsis : "");
	for (size_t i = first; i < box->count; i++) {
		if (i)
			line_print(line, style, " %s ", glyphs->then);
		line_put(line, style, tree_at(stacks_of(ui), members[i])->label);
	}
}

static void draw_rest(struct line *line, enum style style, const struct flame_box *box)
{
	struct figure count = units_count(box->merged);
	int room = line->end - line->x - text_columns(count.text);

	if (room >= (int)strlen(" more"))
		line_print(line, style, "%s more", count.text);
	else if (room > 0)
		line_print(line, style, "+%s", count.text);
	else
		line_put(line, style, "+");
}

static void draw_box(struct ui *ui, const struct flame_box *box, bool has_cursor)
{
	const struct tree_node *node = tree_at(stacks_of(ui), flame_main_member(&ui->flame, box));
	struct line line = line_in(page(ui)->area, box->row - ui->flame.top);
	enum style style = box_style(ui, box);

	line.x = box->x;
	line.end = MIN(line.end, box->x + box->width);
	line.is_selected = has_cursor && ui->focus == PANE_FLAME;
	if (box->width > 1)
		line_put(&line, style, terminal_glyphs()->box_edge);
	if (box->kind == BOX_FOLD)
		draw_fold(&line, style, ui, box);
	else if (box->kind == BOX_REST)
		draw_rest(&line, style, box);
	else
		line_print(&line, style, "%s%s", node_label_within(node, box->width - 1),
			   summary_inline_mark(node->function));
	line_fill(&line, style, " ", line.end);
}

static void draw(struct ui *ui, struct area area)
{
	struct flame *flame = &ui->flame;
	int key_rows = area.height >= ROWS_FOR_A_KEY, height = area.height - 1 - key_rows;

	page(ui)->area = (struct area){ area.top + 1, height, area.width };
	update(ui);

	const struct flame_box *cursor = flame_box_of(flame, cursor_node(ui));
	draw_details(ui, line_in(area, 0), tree_at(stacks_of(ui), cursor_node(ui)));
	/* Keep some of the cursor's callees in view. */
	if (cursor)
		flame->top = MAX(MIN(flame->top, cursor->row), cursor->row - height * 2 / 3);
	vec_foreach(box, &flame->boxes)
		if (box->row >= flame->top && box->row < flame->top + height)
			draw_box(ui, box, box == cursor);
	if (key_rows)
		draw_colour_key(flame, line_in(area, area.height - 1), ui->query.inverted);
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

/* Within a rest, that is its next member. */
static uint32_t neighbour(const struct flame *flame, uint32_t node, int direction)
{
	const struct flame_box *box = flame_box_of(flame, node);

	for (size_t i = 0; box && box->kind == BOX_REST && i < box->count; i++)
		if (flame_members(flame, box)[i] == node && i + (size_t)direction < box->count)
			return flame_members(flame, box)[i + (size_t)direction];

	size_t next = box ? (size_t)(box - flame->boxes.items + direction) : SIZE_MAX;
	return next < flame->boxes.count && flame->boxes.items[next].row == box->row
		       ? flame_main_member(flame, &flame->boxes.items[next])
		       : 0;
}

/* The widest named box in the next row that lies below the node's, or else the rest there. */
static uint32_t node_below(const struct flame *flame, uint32_t node)
{
	const struct flame_box *above = flame_box_of(flame, node), *widest = NULL;

	vec_foreach(box, &flame->boxes)
		if (above && box->row == above->row + 1 && box->x >= above->x &&
		    box->x < above->x + above->width &&
		    (!widest || (box->kind != BOX_REST && box->total > widest->total)))
			widest = box;
	return widest ? flame_main_member(flame, widest) : 0;
}

static uint32_t node_above(const struct flame *flame, const struct tree *tree, uint32_t node)
{
	const struct flame_box *box = flame_box_of(flame, node);

	return tree_at(tree, box && box->kind == BOX_FOLD ? flame_members(flame, box)[0] : node)
		->parent;
}

/* Goes down the widest boxes by `rows`, or up if that is negative, for as far as there are any. */
static uint32_t travel(const struct flame *flame, const struct tree *tree, uint32_t node, long rows)
{
	for (uint32_t next; rows; rows += rows < 0 ? 1 : -1, node = next) {
		next = rows < 0 ? node_above(flame, tree, node) : node_below(flame, node);
		if (!next)
			break;
	}
	return node;
}

static void click(struct ui *ui, int x, int y)
{
	uint32_t node = 0;

	vec_foreach(box, &ui->flame.boxes)
		if (box->row == y - page(ui)->area.top + ui->flame.top && x >= box->x &&
		    x < box->x + box->width)
			node = flame_main_member(&ui->flame, box);
	select_node(ui, node);
}

static bool is_on_fold(const struct ui *ui)
{
	const struct flame_box *box = flame_box_of(&ui->flame, cursor_node(ui));

	return box && box->kind == BOX_FOLD;
}

static bool act(struct ui *ui, enum action action)
{
	const struct tree *tree = stacks_of(ui);
	uint32_t node = cursor_node(ui);
	long rows = action == ACTION_PARENT ? -1 : action_rows(action, page(ui)->area.height);

	if (action == ACTION_INVERT) {
		ui->query.inverted = !ui->query.inverted;
		ui->flame.zoom_key = ui->flame.cursor_key = 0;
		return true;
	}
	if (!node)
		return false;
	if (action == ACTION_DOWN || action == ACTION_COSTLIEST) {
		select_node(ui, node_below(&ui->flame, node) ?: tree_costliest_child(tree, node));
	} else if (rows) {
		select_node(ui, travel(&ui->flame, tree, node, rows));
	} else if (action == ACTION_COLLAPSE || action == ACTION_EXPAND) {
		select_node(ui, neighbour(&ui->flame, node, action == ACTION_COLLAPSE ? -1 : 1));
	} else if (action == ACTION_EXPAND_ALL || action == ACTION_COLLAPSE_ALL ||
		   (action == ACTION_ENTER && is_on_fold(ui))) {
		ui->flame.is_unfolded = action != ACTION_COLLAPSE_ALL;
	} else if (action == ACTION_ENTER) {
		set_cursor(&ui->flame, tree_at(tree, node), true);
	} else if (action == ACTION_BACK && tree_find(tree, ui->flame.zoom_key)) {
		ui->flame.zoom_key = 0;
	} else {
		return false;
	}
	update(ui);
	return true;
}

static const char *label(struct ui *ui, enum action action, const char *usual)
{
	switch (action) {
	case ACTION_ENTER:
		return !cursor_node(ui) ? NULL : is_on_fold(ui) ? "unfold" : "zoom in";
	case ACTION_BACK:
		return tree_find(stacks_of(ui), ui->flame.zoom_key) ? "zoom out" : usual;
	case ACTION_COLLAPSE_ALL:
		return ui->flame.is_unfolded ? "fold" : NULL;
	case ACTION_INVERT:
		return ui->query.inverted ? "callers first" : "leaves first";
	case ACTION_FILTER:
		return NULL;
	default:
		return usual;
	}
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
	label,
	(const enum action[]){ ACTION_ENTER, ACTION_BACK, ACTION_COLLAPSE_ALL, ACTION_SEARCH,
			       ACTION_HIDE_NATIVE, ACTION_HIDE_IDLE, ACTION_RELATIVES,
			       ACTION_INVERT, ACTION_ANNOTATE, ACTION_TRACE, ACTION_PROBE,
			       ACTION_EARLIER, ACTION_NONE },
};
