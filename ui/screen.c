#include "ui/screen.h"

#include "present/task_words.h"
#include "ui/footer.h"
#include "ui/header.h"
#include "ui/help.h"
#include "ui/layout.h"
#include "ui/picker.h"
#include "ui/timeline_rows.h"

#include <curses.h>

enum {
	GAP = 3,
	MOST_NOTICE_ROWS = 3,
	HISTOGRAM_ROWS = 14
};

static bool can_take_place_of(const struct ui *ui, enum pane_id other, enum pane_id id)
{
	return other != id && (ui_shows_one_pane(ui) ||
			       (id == ui->top_pane && other != PANE_GRAPH && other != PANE_PROBES));
}

/* Those that are counting calls stand out. Where the title is long, the last are left out. */
static void draw_other_panes(struct ui *ui, enum pane_id id, struct line *line)
{
	enum pane_id end = 0;
	int width = 0;

	for (; end < PANE_COUNT; end++) {
		int more = can_take_place_of(ui, end, id)
				   ? text_columns(panes[end]->name) + (int)strlen(" 1  ")
				   : 0;

		if (line->x + width + more + GAP > line->end)
			break;
		width += more;
	}
	line_fill(line, STYLE_DIM, terminal_glyphs()->rule, line->end - width - 1);
	for (enum pane_id other = 0; other < end; other++) {
		bool is_in_use = panes[other]->idle_hint && !panes[other]->idle_hint(ui);

		if (!can_take_place_of(ui, other, id))
			continue;
		line_print(line, STYLE_ACCENT, " %d", other + 1);
		line_print(line, is_in_use ? STYLE_STRONG : STYLE_PLAIN, " %s ",
			   panes[other]->name);
	}
}

static void draw_title(struct ui *ui, enum pane_id id, struct line line, const char *hint)
{
	const char *rule = terminal_glyphs()->rule, *filter = panes[id]->page(ui)->list.filter;
	const char *remark = hint ?: panes[id]->page(ui)->table->title;
	text_buffer remarks = { 0 };

	if (id == ui->focus && ui_is_updating(ui))
		text_append_item(&remarks, "updating");
	if (remark)
		text_append_item(&remarks, "%s", remark);
	else if (panes[id]->describe)
		panes[id]->describe(ui, &remarks);
	if (filter)
		text_append_item(&remarks, "filter '%s'", filter);
	line_print(&line, STYLE_DIM, "%s ", rule);
	line_print(&line, id == ui->focus ? STYLE_ACCENT : STYLE_PLAIN,
		   id == ui->focus ? "[%d %s] "
		   : remarks.count ? "%d %s: "
				   : "%d %s ",
		   id + 1, panes[id]->name);
	if (remarks.count)
		line_print(&line, hint ? STYLE_DIM : STYLE_PLAIN, "%s ", remarks.items);

	draw_other_panes(ui, id, &line);
	line_fill(&line, STYLE_DIM, rule, line.end);
	vec_free(&remarks);
}

static const char *idle_hint(struct ui *ui, enum pane_id id)
{
	return id != ui->focus && panes[id]->idle_hint ? panes[id]->idle_hint(ui) : NULL;
}

static bool is_empty(struct ui *ui, enum pane_id id)
{
	return tree_is_empty(page_tree(panes[id]->page(ui), ui->view));
}

/* The snapshot is from before the page came up, so it cannot be said to be empty. */
static bool is_awaited(struct ui *ui, enum pane_id id)
{
	const struct query *answered = &ui->view->snapshot->query;

	return !(answered->views & VIEW_BIT(panes[id]->page(ui)->table->view)) ||
	       (id == PANE_SYMBOLS && answered->focus != ui->query.focus);
}

static int wanted_height(struct ui *ui, enum pane_id id, int width)
{
	bool has_details = ui->shows_histogram ||
			   (id == PANE_PROBES &&
			    ui->view->snapshot->probe_measures & (MEASURE_HIST | MEASURE_TIME));

	if (idle_hint(ui, id))
		return 1;
	if ((panes[id]->page(ui)->table->behaviour && id == ui->focus) || is_awaited(ui, id))
		return INT16_MAX;
	if (panes[id]->page(ui)->table->behaviour)
		return id == PANE_PROBES ? 4 + (int)panes[id]->page(ui)->list.rows.count
					 : INT16_MAX;
	if (is_empty(ui, id))
		return 1 + area_paragraph((struct area){ .width = width }, STYLE_PLAIN,
					  panes[id]->empty_text(ui));
	if (id == PANE_FLAME)
		return INT16_MAX;
	return 3 + (int)MIN(panes[id]->page(ui)->list.rows.count, INT16_MAX) +
	       (id == ui->focus && has_details ? HISTOGRAM_ROWS : 0);
}

static void draw_pane(struct ui *ui, enum pane_id id, struct area area)
{
	const struct pane *pane = panes[id];
	struct area body = { area.top + 1, area.height - 1, area.width };

	ui->areas[id] = area;
	if (!area.height)
		return;
	draw_title(ui, id, line_in(area, 0), idle_hint(ui, id));
	if (body.height <= 0 || is_awaited(ui, id))
		return;
	if (pane->page(ui)->table->behaviour)
		pane->page(ui)->table->behaviour->draw(ui, body);
	else if (is_empty(ui, id))
		area_paragraph(body, STYLE_PLAIN, pane->empty_text(ui));
	else if (pane->draw)
		pane->draw(ui, body);
	else
		page_draw(pane->page(ui), ui->view, body, id == ui->focus, ui->search);
}

static void draw_panes(struct ui *ui, struct area area)
{
	const enum pane_id shown[SLOT_COUNT] = { ui->top_pane, PANE_GRAPH, PANE_PROBES };
	int wanted[SLOT_COUNT], heights[SLOT_COUNT], focus = 0;

	for (enum pane_id id = 0; id < PANE_COUNT; id++)
		ui->areas[id] = (struct area){ .width = area.width };
	for (int slot = 0; slot < SLOT_COUNT; slot++) {
		wanted[slot] = wanted_height(ui, shown[slot], area.width);
		focus = shown[slot] == ui->focus ? slot : focus;
	}
	/* The top pane of a file without samples has no use for room. */
	if (focus && ui->view->feed == FEED_FILE && is_empty(ui, shown[0]))
		wanted[focus] = INT16_MAX;
	layout_share(area.height, wanted, focus, ui_shows_one_pane(ui), heights);
	for (int slot = 0; slot < SLOT_COUNT; area.top += heights[slot++])
		draw_pane(ui, shown[slot], (struct area){ area.top, heights[slot], area.width });
}

/* Draws text in the rows above `bottom`, and returns the new bottom. */
static int draw_above(struct area screen, int bottom, enum style style, const char *text)
{
	return bottom - area_footnote((struct area){ 0, bottom, screen.width },
				      MIN(MOST_NOTICE_ROWS, screen.height / 6), style, text);
}

static int draw_completion(const struct completion *completion, struct area screen, int bottom)
{
	char *candidates = text_list_join(&completion->candidates, "  ");

	bottom = draw_above(screen, bottom, completion->is_problem ? STYLE_WARNING : STYLE_PLAIN,
			    completion->hint);
	if (completion->candidates.count > 1 ||
	    strcmp(completion->asked, completion->completed) != 0) {
		struct line line = line_in(screen, --bottom);

		line_print(&line, STYLE_DIM, " Tab: %s", candidates);
	}
	free(candidates);
	return bottom;
}

/* What its row has no room for. */
static int draw_task(struct area screen, int bottom, const struct task *task)
{
	char *cgroup = xasprintf(*task->cgroup == '/' ? "cgroup %s" : "container %s", task->cgroup);

	if (*task->cgroup && task->cgroup[1])
		bottom = draw_above(screen, bottom, STYLE_DIM, cgroup);
	free(cgroup);
	return draw_above(screen, bottom, STYLE_PLAIN, task_words_command(task));
}

/* The latest message; else what there is to say about the selected row. */
static int draw_notices(struct ui *ui, struct area screen, int bottom)
{
	const struct tree_node *node = ui_selected(ui);

	if (prompt_is_answered(&ui->prompt, &ui->view->completion) &&
	    !(ui->prompt.was_refused && ui->notice))
		bottom = draw_completion(&ui->view->completion, screen, bottom);
	if (ui->prompt.purpose == PROMPT_PICK)
		bottom = picker_draw(ui, screen, bottom);
	if (ui->prompt.purpose == PROMPT_SAVE) {
		char *endings = engine_report_endings(),
		     *hint = ui_is_of_two_files(ui)
				     ? xstrdup("This view, in the format of the name's ending, "
					       "such as .svg or .json")
				     : xasprintf("A recording of everything; or this view, if the "
						 "name ends in %s",
						 endings);

		bottom = draw_above(screen, bottom, STYLE_PLAIN, hint);
		free(endings);
		free(hint);
	}
	if (ui->notice)
		return draw_above(screen, bottom,
				  ui->notice_is_problem ? STYLE_WARNING : STYLE_PLAIN, ui->notice);
	if (ui->prompt.purpose || ui->shows_help || !node)
		return bottom;
	if (ui->focus == PANE_LOG && text_columns(node->label) > screen.width - 20)
		return draw_above(screen, bottom, STYLE_PLAIN, node->label);
	if (node->task && node->task->pid && !ui_is_of_two_files(ui))
		return draw_task(screen, bottom, node->task);
	return node->function ? draw_above(screen, bottom, STYLE_PLAIN, node->function->note)
			      : bottom;
}

/* Above a prompt and its hints, to set them off from the pane. */
static int draw_prompt_keys(const struct ui *ui, struct area screen, int bottom)
{
	enum {
		SHORTEST_SCREEN = 12
	};
	const char *rule = terminal_glyphs()->rule;
	struct line line = line_in(screen, bottom - 1);

	if (screen.height < SHORTEST_SCREEN)
		return bottom;
	line_put(&line, STYLE_DIM, rule);
	footer_draw_prompt_keys(&ui->prompt, &line);
	line_fill(&line, STYLE_DIM, rule, line.end);
	return bottom - 1;
}

void screen_draw(struct ui *ui)
{
	struct area screen = { 0, LINES, COLS };
	struct line last = line_in(screen, screen.height - 1);
	int footer_rows = ui->shows_help || ui->prompt.purpose ? 1 : footer_height(screen);

	erase();

	int top = header_draw(ui, screen),
	    bottom = draw_notices(ui, screen, screen.height - footer_rows);
	int time_rows = MAX(MIN(timeline_rows_height(ui), bottom - top), 0);
	timeline_rows_draw(ui, (struct area){ top, time_rows, screen.width });
	top += time_rows;
	if (ui->prompt.purpose)
		bottom = draw_prompt_keys(ui, screen, bottom);

	struct area body = { top, bottom - top, screen.width };
	if (ui->shows_help) {
		help_draw(ui, body, last);
	} else {
		draw_panes(ui, body);
		if (ui->prompt.purpose)
			move(last.y, prompt_draw(&ui->prompt, last));
		else
			footer_draw(ui, (struct area){ screen.height - footer_rows, footer_rows,
						       screen.width });
	}
	curs_set(ui->prompt.purpose != PROMPT_CLOSED);
	refresh();
}
