/* From keys to changes of state: first the prompt or the help, then the pane, then the rest. */
#include "ui/dispatch.h"

#include "ui/picker.h"
#include "ui/questions.h"
#include "ui/timeline.h"

#include <time.h>

#define HELP_PAGE 20

static void select_node(struct ui *ui, uint32_t node)
{
	struct page *page = ui_page(ui);

	if (panes[ui->focus]->select)
		panes[ui->focus]->select(ui, node);
	else
		tree_list_select(&page->list, page_tree(page, ui->view), node);
}

/* `may_stay`: the selected row counts if it matches. */
static void search(struct ui *ui, bool backwards, bool may_stay)
{
	const struct tree *tree = page_tree(ui_page(ui), ui->view);
	const struct tree_node *node = ui_selected(ui);

	if (!ui->search || !node)
		return;

	uint32_t from = tree_index_of(tree, node);
	uint32_t found = may_stay && node_matches(node, ui->search)
				 ? from
				 : tree_search(tree, from, ui->search, backwards);
	if (found)
		select_node(ui, found);
	else
		ui_notify(ui, true, "nothing here matches '%s'", ui->search);
}

static void ask_where_to_save(struct ui *ui)
{
	time_t now = time(NULL);
	struct tm local;
	char name[64];

	strftime(name, sizeof(name),
		 ui->view->snapshot->before ? "diff-%Y%m%d-%H%M%S.svg" : "%Y%m%d-%H%M%S.functop",
		 localtime_r(&now, &local));
	prompt_open(&ui->prompt, PROMPT_SAVE, "Save as", name);
}

static void press_in_prompt(struct ui *ui, int key)
{
	struct prompt *prompt = &ui->prompt;
	enum prompt_outcome outcome = prompt_press(prompt, key);
	const char *text = outcome == PROMPT_CANCELLED || !prompt->text[0] ? NULL : prompt->text;

	/* A search and a filter take effect while they are typed. */
	if (prompt->purpose == PROMPT_FILTER) {
		text_replace(&ui_page(ui)->list.filter, text);
	} else if (prompt->purpose == PROMPT_SEARCH) {
		text_replace(&ui->search, text);
		if (ui->focus != PANE_FLAME)
			search(ui, false, true);
	} else if (prompt->purpose == PROMPT_SAVE) {
		if (outcome == PROMPT_ACCEPTED && *text_trim(prompt->text))
			engine_save(ui->engine, ui_page(ui)->table->view, text_trim(prompt->text));
	} else if (prompt->purpose == PROMPT_RESET) {
		if (outcome == PROMPT_ACCEPTED && prompt->text[0] == 'y')
			ui->awaited = engine_reset(ui->engine);
	} else if (outcome == PROMPT_ACCEPTED) {
		question_answer(ui);
	} else if (outcome == PROMPT_EDITED) {
		engine_complete(ui->engine, prompt->setting, prompt->text);
	}
	if (outcome == PROMPT_ACCEPTED || outcome == PROMPT_CANCELLED)
		prompt->purpose = PROMPT_CLOSED;
}

static void press_in_help(struct ui *ui, enum action action)
{
	long rows = action_rows(action, HELP_PAGE);

	ui->help_top = (int)MAX(MIN(ui->help_top + rows, INT_MAX), 0);
	ui->shows_help = rows;
}

static void click(struct ui *ui, int x, int y)
{
	for (enum pane_id id = 0; id < PANE_COUNT; id++)
		if (y >= ui->areas[id].top && y < ui->areas[id].top + ui->areas[id].height)
			ui_focus(ui, id);

	const struct page *page = ui_page(ui);
	size_t row = page->list.top + (size_t)(y - page->area.top);
	if (panes[ui->focus]->click)
		panes[ui->focus]->click(ui, x, y);
	else if (y >= page->area.top && y < page->area.top + page->area.height &&
		 row < page->list.rows.count)
		select_node(ui, page->list.rows.items[row]);
}

static void drill(struct ui *ui, const struct table *table)
{
	const struct function *function = function_original(ui_selected_function(ui));
	const struct crumb *last = ui->trail.count ? vec_last(&ui->trail) : NULL;

	if (!function || (last && ui->focus == PANE_SYMBOLS && last->function == function &&
			  last->page.table == table))
		return;
	if (table == &code_table && ui_is_of_two_files(ui)) {
		ui_notify(ui, false, "a diff has no code; open either file to annotate it");
		return;
	}
	vec_push(&ui->trail, { function, page_create(table), .origin = ui->focus });
	ui_focus(ui, PANE_SYMBOLS);
}

static void show_symbols(struct ui *ui)
{
	ui->grouping = VIEW_SYMBOLS;
	if (ui->focus != PANE_FLAME)
		ui_focus(ui, PANE_SYMBOLS);
}

static void zoom_to_task(struct ui *ui, const struct tree_node *node)
{
	struct zoom *zoom = &ui->query.zoom;
	bool is_thread = ui_page(ui)->table->view == VIEW_THREADS;

	if (node && node->task && node->task->pid) {
		zoom->pid = node->task->pid;
		zoom->tid = is_thread ? node->task->tid : 0;
		free(ui->zoom_label);
		ui->zoom_label = xasprintf("%s %u %s", is_thread ? "thread" : "process",
					   is_thread ? zoom->tid : zoom->pid, node->label);
		show_symbols(ui);
	} else if (zoom->pid) {
		zoom->pid = zoom->tid = 0;
	} else if (!ui->trail.count) {
		ui->grouping = VIEW_THREADS;
		ui_focus(ui, PANE_SYMBOLS);
		ui_notify(ui, false, "choose a thread, and press t again");
	}
}

static void zoom_to_image(struct ui *ui, const struct tree_node *node)
{
	bool is_image_row = node && node->image && !node->function;

	ui->query.zoom.image =
		node && node->image && *node->image->name && (is_image_row || !ui->query.zoom.image)
			? node->image->name
			: NULL;
	if (is_image_row)
		show_symbols(ui);
}

static bool is_zoomed(const struct zoom *zoom)
{
	return zoom->pid || zoom->image || zoom->hide_kernel || zoom->hide_user ||
	       zoom->hide_native || zoom->hide_idle;
}

static void go_back(struct ui *ui)
{
	if (ui_page(ui)->list.filter)
		text_replace(&ui_page(ui)->list.filter, NULL);
	else if (ui->search)
		text_replace(&ui->search, NULL);
	else if (timeline_go_back(ui))
		return;
	else if (is_zoomed(&ui->query.zoom))
		ui->query.zoom = (struct zoom){ 0 };
	else
		ui_focus(ui, PANE_SYMBOLS);
}

static void hide_native(struct ui *ui)
{
	struct zoom *zoom = &ui->query.zoom;

	if (!zoom->hide_native && !ui->view->snapshot->has_scripts) {
		ui_notify(ui, false,
			  "no stack has had a function of Python, Java or JavaScript so far");
		return;
	}
	zoom->hide_native = !zoom->hide_native;
	zoom->hide_user = false;
}

static void act_on_selection(struct ui *ui, enum action action)
{
	const struct tree_node *node = ui_selected(ui);

	if (action == ACTION_ZOOM_TASK || (action == ACTION_ENTER && node && node->task))
		zoom_to_task(ui, node);
	else if (action == ACTION_ZOOM_IMAGE ||
		 (action == ACTION_ENTER && node && node->image && !node->function))
		zoom_to_image(ui, node);
	else if (action == ACTION_ENTER || action == ACTION_RELATIVES)
		drill(ui, &relatives_table);
	else if (action == ACTION_ANNOTATE)
		drill(ui, &code_table);
}

static void act(struct ui *ui, enum action action, int key)
{
	struct query *query = &ui->query;

	switch (action) {
	case ACTION_PANE:
		ui_focus(ui, (enum pane_id)(key - '1'));
		break;
	case ACTION_NEXT_PANE:
		ui_focus(ui, (ui->focus + 1) % PANE_COUNT);
		break;
	case ACTION_MAXIMISE:
		ui->is_maximised = !ui->is_maximised;
		break;
	case ACTION_BACK:
		go_back(ui);
		break;
	case ACTION_HIDE_KERNEL:
		query->zoom.hide_kernel = !query->zoom.hide_kernel;
		query->zoom.hide_user = false;
		break;
	case ACTION_HIDE_USER:
		query->zoom.hide_user = !query->zoom.hide_user;
		query->zoom.hide_kernel = query->zoom.hide_native = false;
		break;
	case ACTION_HIDE_NATIVE:
		hide_native(ui);
		break;
	case ACTION_HIDE_IDLE:
		query->zoom.hide_idle =
			!query->zoom.hide_idle && ui->view->snapshot->unit == UNIT_NS;
		if (ui->view->snapshot->unit != UNIT_NS)
			ui_notify(ui, false,
				  "idle threads show only where waiting is measured: --off-cpu, "
				  "--wall or M");
		break;
	case ACTION_SEARCH:
		prompt_open(&ui->prompt, PROMPT_SEARCH, "Search", ui->search ? ui->search : "");
		break;
	case ACTION_NEXT_MATCH:
	case ACTION_PREVIOUS_MATCH:
		search(ui, action == ACTION_PREVIOUS_MATCH, false);
		break;
	case ACTION_FILTER:
		if (ui->focus != PANE_FLAME)
			prompt_open(&ui->prompt, PROMPT_FILTER, "Filter rows",
				    ui_page(ui)->list.filter ?: "");
		break;
	case ACTION_SORT:
		query->sort = symbol_sorts[query->sort].next;
		break;
	case ACTION_FREEZE:
		query->frozen = !query->frozen;
		break;
	case ACTION_RESET:
		if (ui->view->feed == FEED_PROC_PROFILE)
			prompt_open(&ui->prompt, PROMPT_RESET,
				    "Set the kernel's counters to zero, for everybody", "yes");
		else
			ui->awaited = engine_reset(ui->engine);
		break;
	case ACTION_SAVE:
		ask_where_to_save(ui);
		break;
	case ACTION_CUMULATIVE:
		query->cumulative = !query->cumulative;
		break;
	case ACTION_REDRAW:
		terminal_resize();
		break;
	case ACTION_HELP:
		ui->shows_help = true;
		ui->help_top = 0;
		break;
	case ACTION_QUIT:
		ui->wants_to_quit = true;
		break;
	default:
		act_on_selection(ui, action);
	}
}

static bool act_in_pane(struct ui *ui, enum action action)
{
	const struct pane *pane = panes[ui->focus];
	struct page *page = ui_page(ui);
	const struct pane *own = page->table->behaviour;

	return (own && own->act(ui, action)) || (pane->act && pane->act(ui, action)) ||
	       tree_list_act(&page->list, page_tree(page, ui->view), action, page->area.height);
}

static bool ask(struct ui *ui, enum action action)
{
	if (action == ACTION_EVENT && ui->events) {
		picker_offer_events(ui);
		return true;
	}
	if (!question_ask(ui, action))
		return false;
	if (ui->view->feed == FEED_STREAM)
		ui_notify(ui, true,
			  "the stream is one-way, so nothing can be changed from here; give "
			  "--graph, --probe or -p to the functop that records");
	else if (ui->view->feed == FEED_PROC_PROFILE)
		ui_notify(
			ui, true,
			"this is only /proc/profile; to trace or probe, run functop with no file");
	return true;
}

void dispatch_key(struct ui *ui, struct key key)
{
	enum action action = action_for_key(key.code);

	text_replace(&ui->notice, NULL);
	if (ui->prompt.purpose == PROMPT_PICK)
		picker_press(ui, key.code);
	else if (ui->prompt.purpose)
		press_in_prompt(ui, key.code);
	else if (ui->shows_help)
		press_in_help(ui, action);
	else if (key.code == KEY_CLICK)
		click(ui, key.x, key.y);
	else if (!act_in_pane(ui, action) && !timeline_act(ui, action) && !ask(ui, action))
		act(ui, action, key.code);
}

bool dispatch_needs_no_rows(const struct ui *ui, struct key key)
{
	enum action action = action_for_key(key.code);

	return !ui->prompt.purpose &&
	       (ui->shows_help || action == ACTION_HELP || action == ACTION_PANE ||
		action == ACTION_NEXT_PANE || action == ACTION_MAXIMISE ||
		action == ACTION_CUMULATIVE || action == ACTION_HIDE_KERNEL ||
		action == ACTION_HIDE_USER || (action == ACTION_SORT && !ui->trail.count));
}

static const char *label_for_function(struct ui *ui, enum action action, const char *usual)
{
	const struct function *function = ui_selected_function(ui);
	enum image_kind kind = function ? function->image->kind : IMAGE_NONE;

	if (action == ACTION_TRACE && ui->view->is_live &&
	    (kind == IMAGE_KERNEL || kind == IMAGE_FILE || ui->focus == PANE_GRAPH))
		return question_system_call(ui)				    ? "into kernel"
		       : function && function_is_traced(ui->view, function) ? "untrace"
									    : usual;
	if (action == ACTION_PROBE && ui->view->is_live &&
	    (kind == IMAGE_FILE || kind == IMAGE_KERNEL || ui->focus == PANE_PROBES))
		return function && ui->focus != PANE_PROBES && function_probe(ui->view, function)
			       ? "unprobe"
			       : usual;
	if (action == ACTION_EXCLUDE && ui->view->is_live && function)
		return kind == IMAGE_KERNEL ? usual : "remove";
	if (action == ACTION_ANNOTATE && (kind == IMAGE_NONE || ui_is_of_two_files(ui)))
		return NULL;
	return (action == ACTION_ANNOTATE || action == ACTION_RELATIVES ||
		action == ACTION_ENTER) &&
			       function
		       ? usual
		       : NULL;
}

static const char *label_for_probe(struct ui *ui, enum action action, const char *usual)
{
	const struct probe *probe = ui_selected_probe(ui);

	if (!probe || (action != ACTION_HISTOGRAM && !ui->view->is_live))
		return NULL;
	if (action == ACTION_HISTOGRAM)
		return probe->measures & (MEASURE_HIST | MEASURE_TIME) ? usual : NULL;
	if (action == ACTION_TRACING)
		return probe->state == STATE_PAUSED ? "resume" : "pause";
	return action == ACTION_EXCLUDE ? "remove" : usual;
}

static const char *usual_label(struct ui *ui, enum action action)
{
	const struct tree_node *node = ui_selected(ui);
	const struct page *page = ui_page(ui);
	const char *usual = action_entry(action)->label;
	bool is_drilling = ui->focus == PANE_SYMBOLS && ui->trail.count;
	bool has_callers = !ui->view->snapshot->is_proc_profile &&
			   (ui->view->feed != FEED_FILE || ui->view->snapshot->samples);
	bool has_children =
		node && (node->first_child || (node->flags & COUNT_UNOPENED && ui->view->is_live));
	bool has_way_back = is_drilling || page->list.filter || ui->search ||
			    is_zoomed(&ui->query.zoom) ||
			    (ui->focus == PANE_GRAPH && ui->shows_calls) ||
			    (ui->focus == PANE_FLAME && ui->flame.zoom_key);

	if (ui->focus == PANE_PROBES && (action == ACTION_EDIT_PROBE || action == ACTION_EXCLUDE ||
					 action == ACTION_TRACING || action == ACTION_HISTOGRAM))
		return label_for_probe(ui, action, usual);
	switch (action) {
	case ACTION_ENTER:
		if (node && !is_drilling && (!node->function || ui->focus == PANE_FLAME))
			return "zoom";
		if (node && node->function && ui->view->snapshot->unit == UNIT_NS &&
		    ui->focus == PANE_SYMBOLS)
			return "wakers, callers";
		return node && node->function && has_callers ? usual : NULL;
	case ACTION_EXPAND:
	case ACTION_COLLAPSE:
		return has_children && tree_list_is_expanded(&page->list, node) ==
					       (action == ACTION_COLLAPSE)
			       ? usual
			       : NULL;
	case ACTION_COSTLIEST:
		return node && node->first_child ? usual : NULL;
	case ACTION_BACK:
		return has_way_back ? usual : NULL;
	case ACTION_EARLIER:
		return timeline_can_step(ui) && !ui->query.to ? usual : NULL;
	case ACTION_COMPARE:
		return !timeline_can_step(ui)  ? NULL
		       : ui->query.compared_to ? "stop comparing"
					       : usual;
	case ACTION_NEXT_MATCH:
		return ui->search ? usual : NULL;
	case ACTION_NEXT_VIEW:
	case ACTION_SORT:
		return is_drilling ? NULL : usual;
	case ACTION_HIDE_NATIVE:
		return ui->view->snapshot->has_scripts && !ui->query.zoom.hide_native ? usual
										      : NULL;
	case ACTION_HIDE_IDLE:
		return ui->view->snapshot->unit != UNIT_NS ? NULL
		       : ui->query.zoom.hide_idle	   ? "show idle"
							   : usual;
	case ACTION_SLOWEST:
		if (ui->focus != PANE_GRAPH)
			return label_for_function(ui, ACTION_PROBE, usual) &&
					       ui_selected_function(ui)
				       ? "why slow"
				       : NULL;
		return node && page->table->view == VIEW_GRAPH ? usual : NULL;
	case ACTION_HISTOGRAM:
		return node && page->table->view == VIEW_GRAPH ? usual : NULL;
	case ACTION_FREEZE:
		return ui->view->feed == FEED_FILE ? NULL : ui->query.frozen ? "unfreeze" : usual;
	case ACTION_BUDGET:
		return ui->view->is_live && snapshot_has_estimates(ui->view->snapshot) ? usual
										       : NULL;
	case ACTION_PIDS:
	case ACTION_TRACING:
		return ui->view->is_live ? usual : NULL;
	case ACTION_EVENT:
		return ui->view->is_live ? usual : picker_has_events(ui) ? "event" : NULL;
	case ACTION_TRACE_FILTER:
	case ACTION_FUNCTIONS:
		return ui->view->is_live && !(node && node->flags & COUNT_IN_USER_CODE) ? usual
											: NULL;
	case ACTION_TRACE:
	case ACTION_PROBE:
	case ACTION_EXCLUDE:
	case ACTION_ANNOTATE:
	case ACTION_RELATIVES:
		return label_for_function(ui, action, usual);
	default:
		return usual;
	}
}

const char *dispatch_label(struct ui *ui, enum action action)
{
	const struct pane *own = ui_page(ui)->table->behaviour;

	return own ? own->label(ui, action, usual_label(ui, action)) : usual_label(ui, action);
}
