#include "ui/state.h"

const struct pane *const panes[PANE_COUNT] = { &symbols_pane, &graph_pane,     &probes_pane,
					       &flame_pane,   &processes_pane, &log_pane };

struct page *ui_page_of(struct ui *ui, const struct table *table)
{
	if (!ui->pages[table->view].table)
		ui->pages[table->view] = page_create(table);
	return &ui->pages[table->view];
}

struct page *ui_page(struct ui *ui)
{
	return panes[ui->focus]->page(ui);
}

const struct tree_node *ui_selected(struct ui *ui)
{
	const struct page *page = ui_page(ui);

	return panes[ui->focus]->selected
		       ? panes[ui->focus]->selected(ui)
		       : tree_list_selected(&page->list, page_tree(page, ui->view));
}

const struct function *ui_selected_function(struct ui *ui)
{
	const struct tree_node *node = ui_selected(ui);

	if (node && node->function)
		return node->function;
	/* A heading or an instruction stands for the function that was drilled into. */
	return ui->focus == PANE_SYMBOLS && ui->trail.count ? vec_last(&ui->trail)->function : NULL;
}

const struct status *ui_status(const struct ui *ui, enum source source)
{
	return &ui->view->snapshot->statuses[source];
}

bool ui_is_of_two_files(const struct ui *ui)
{
	return ui->view->snapshot->before && !ui->view->snapshot->query.compared_to;
}

bool ui_is_updating(const struct ui *ui)
{
	return ui->view->commands_seen < ui->awaited;
}

bool ui_shows_one_pane(const struct ui *ui)
{
	enum {
		ROWS_FOR_THREE_PANES = 32
	};

	return (terminal_height() < ROWS_FOR_THREE_PANES) != ui->flips_layout;
}

enum view ui_first_grouping(const struct ui *ui)
{
	return snapshot_has_waits(ui->view->snapshot) ? VIEW_WAITS : VIEW_SYMBOLS;
}

bool ui_is_zoomed(const struct ui *ui)
{
	const struct zoom *zoom = &ui->query.zoom;

	return zoom->pid || zoom->image || zoom->hide_kernel || zoom->hide_user ||
	       zoom->hide_native || zoom->hide_idle;
}

bool ui_counts_functions(const struct ui *ui)
{
	return ui->view && ui_status(ui, SOURCE_TRACING)->flags & STATUS_FLAT;
}

void ui_focus(struct ui *ui, enum pane_id pane)
{
	ui->focus = pane;
	if (pane != PANE_GRAPH && pane != PANE_PROBES)
		ui->top_pane = pane;
}

void ui_notify(struct ui *ui, bool is_problem, const char *format, ...)
{
	char *text = FORMATTED(format);

	free(ui->notice);
	ui->notice = text;
	ui->notice_is_problem = is_problem;
}

void title_add_zoom(struct ui *ui, text_buffer *title)
{
	const struct zoom *zoom = &ui->query.zoom;

	if (zoom->pid || zoom->tid)
		text_append_item(title, "only %s", ui->zoom_label);
	if (zoom->image)
		text_append_item(title, "only %s", zoom->image);
	if (zoom->hide_kernel)
		text_append_item(title, "kernel hidden");
	if (zoom->hide_user)
		text_append_item(title, "user code hidden");
	if (zoom->hide_native)
		text_append_item(title, "native code hidden");
	if (zoom->hide_idle)
		text_append_item(title, "idle threads hidden");
}

const char *ui_no_samples_text(struct ui *ui)
{
	const struct status *sampling = ui_status(ui, SOURCE_SAMPLING);

	if (sampling->state == STATE_FAILED)
		return sampling->problem;
	if (sampling->state == STATE_OFF && !ui->view->is_live)
		return ui->view->feed == FEED_STREAM ? "The stream has no samples so far."
						     : "This file has no samples.";
	if (sampling->state == STATE_OFF)
		return "Sampling is off (-F 0).";
	if (!ui->view->snapshot->samples && ui->view->snapshot->idle_threads)
		return "Every thread only waits for work. y shows them again.";
	if (!ui->view->snapshot->samples && ui->view->snapshot->has_holdings)
		return "Nothing that has been allocated since the start is still held.";
	if (ui->view->snapshot->samples)
		return "Every row is hidden. Esc clears the zoom.";
	if (ui_status(ui, SOURCE_SCOPE)->unwatched_children && ui->view->is_live)
		return "No samples so far. The work may be in the child processes, which were "
		       "there before functop. Press A to watch them too.";
	if (ui->view->snapshot->unit != UNIT_SAMPLES)
		return "Nothing has been counted: the event has not happened in what is being "
		       "watched.";
	return "No samples: nothing that is being watched has run on a CPU.";
}
