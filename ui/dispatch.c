/* From keys to changes of state: first the prompt or the help, then the pane, then the rest. */
#include "ui/dispatch.h"

#include "ui/picker.h"
#include "ui/questions.h"
#include "ui/setup_menu.h"
#include "ui/sorting.h"
#include "ui/timeline.h"

#include <time.h>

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

	if (!ui->search)
		return;

	uint32_t from = node ? tree_index_of(tree, node) : 0;
	uint32_t found = may_stay && node && node_matches(node, ui->search)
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

	if (outcome == PROMPT_ACCEPTED &&
	    (prompt->purpose == PROMPT_SETTING || prompt->purpose == PROMPT_SAVE))
		ui->answered = (struct pending_answer){ *prompt, ui->focus, ui->probe_table };
	/* A search and a filter take effect while they are typed. */
	if (prompt->purpose == PROMPT_FILTER) {
		text_replace(&ui_page(ui)->list.filter, text);
	} else if (prompt->purpose == PROMPT_SEARCH) {
		text_replace(&ui->search, text);
		if (key == FUNCTION_KEY(3) || key == FUNCTION_KEY(15))
			search(ui, key == FUNCTION_KEY(15), false);
		else if (ui->focus != PANE_FLAME)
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
		question_edited(ui);
	}
	if (outcome == PROMPT_ACCEPTED || outcome == PROMPT_CANCELLED)
		prompt->purpose = PROMPT_CLOSED;
}

static void press_in_help(struct ui *ui, enum action action, int key)
{
	long rows = action_rows(action, MAX(terminal_height() * 2 / 3, 1));

	ui->help_top = (int)MAX(MIN(ui->help_top + rows, INT_MAX), 0);
	ui->shows_help = rows;
	ui->wants_to_quit |= key == FUNCTION_KEY(10);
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

/* Returns false if there is no function to drill into. */
static bool drill(struct ui *ui, const struct table *table)
{
	const struct function *function = function_original(ui_selected_function(ui));
	const struct crumb *last = ui->trail.count ? vec_last(&ui->trail) : NULL;

	if (!function || (last && ui->focus == PANE_SYMBOLS && last->function == function &&
			  last->page.table == table))
		return false;
	if (table == &code_table && function->flags & FUNCTION_MARKER) {
		ui_notify(ui, false, "%s is not a function, so it has no code", function->name);
		return true;
	}
	if (table == &code_table && ui_is_of_two_files(ui)) {
		ui_notify(ui, false, "a diff has no code; open either file to see that");
		return true;
	}
	vec_push(&ui->trail, { function, page_create(table), .origin = ui->focus });
	ui_focus(ui, PANE_SYMBOLS);
	return true;
}

static void show_symbols(struct ui *ui)
{
	ui->grouping = ui_first_grouping(ui);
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
		ui_notify(ui, false, "choose a thread, and press Enter");
	} else {
		ui_notify(ui, false, "go back to the list with Esc, and choose a thread there");
	}
}

/* The graph and the probes would not show that anything has happened. */
static void tell_of_hidden_effect(struct ui *ui)
{
	if (ui->focus == PANE_GRAPH || ui->focus == PANE_PROBES || ui->focus == PANE_LOG)
		ui_notify(ui, false,
			  "this key applies only to the Symbols, Flame and Processes panes; look "
			  "there");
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
	tell_of_hidden_effect(ui);
}

static void go_back(struct ui *ui)
{
	if (ui_page(ui)->list.filter)
		text_replace(&ui_page(ui)->list.filter, NULL);
	else if (ui->search)
		text_replace(&ui->search, NULL);
	else if (timeline_go_back(ui))
		return;
	else if (ui_is_zoomed(ui))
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

/* Returns false if the action means nothing for the selected row. */
static bool act_on_selection(struct ui *ui, enum action action)
{
	const struct tree_node *node = ui_selected(ui);

	if (action == ACTION_ZOOM_TASK || (action == ACTION_ENTER && node && node->task))
		zoom_to_task(ui, node);
	else if ((action == ACTION_ZOOM_IMAGE && (ui->query.zoom.image || (node && node->image))) ||
		 (action == ACTION_ENTER && node && node->image && !node->function))
		zoom_to_image(ui, node);
	else if (action == ACTION_ENTER || action == ACTION_RELATIVES || action == ACTION_TREE)
		return drill(ui, &relatives_table);
	else
		return action == ACTION_ANNOTATE ? drill(ui, &code_table) : action_rows(action, 1);
	return true;
}

static void explain_nice_or_kill(struct ui *ui, int key)
{
	const struct tree_node *node = ui_selected(ui);
	uint32_t pid = node && node->task ? node->task->pid : ui->query.zoom.pid;

	ui_notify(ui, false, "functop only watches. To %s a process, run: %s %s",
		  key == FUNCTION_KEY(9) ? "end" : "renice",
		  key == FUNCTION_KEY(9)   ? "kill"
		  : key == FUNCTION_KEY(8) ? "renice -n 5 -p"
					   : "renice -n -5 -p",
		  pid ? units_plain(pid).text : "PID");
}

static void add_children(struct ui *ui)
{
	if (!ui->view->is_live)
		ui_notify(ui, true, "this is not a live session; record with --children");
	else if (!ui_status(ui, SOURCE_SCOPE)->unwatched_children)
		ui_notify(ui, false, "all child processes are watched already");
	else
		ui->awaited =
			engine_set(ui->engine, (struct request){ .setting = SETTING_CHILDREN });
}

static void open_search(struct ui *ui)
{
	prompt_open(&ui->prompt, PROMPT_SEARCH, "Search", ui->search ?: "");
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
		ui->flips_layout = !ui->flips_layout;
		break;
	case ACTION_BACK:
		go_back(ui);
		break;
	case ACTION_HIDE_KERNEL:
		query->zoom.hide_kernel = !query->zoom.hide_kernel;
		query->zoom.hide_user = false;
		tell_of_hidden_effect(ui);
		break;
	case ACTION_HIDE_USER:
		query->zoom.hide_user = !query->zoom.hide_user;
		query->zoom.hide_kernel = query->zoom.hide_native = false;
		tell_of_hidden_effect(ui);
		break;
	case ACTION_HIDE_NATIVE:
		hide_native(ui);
		break;
	case ACTION_HIDE_IDLE:
		query->zoom.hide_idle =
			!query->zoom.hide_idle && ui->view->snapshot->unit == UNIT_NS;
		if (ui->view->snapshot->unit != UNIT_NS)
			ui_notify(ui, false,
				  "idle threads can be hidden only while waits are measured; M "
				  "switches to that");
		break;
	case ACTION_SEARCH:
	case ACTION_SEARCH_ON:
	case ACTION_NEXT_MATCH:
	case ACTION_PREVIOUS_MATCH:
		if (action == ACTION_SEARCH || !ui->search)
			open_search(ui);
		else
			search(ui, action == ACTION_PREVIOUS_MATCH, false);
		break;
	case ACTION_FILTER:
		/* A flame graph has no rows to leave out, but it marks what matches. */
		if (ui->focus == PANE_FLAME)
			open_search(ui);
		else
			prompt_open(&ui->prompt, PROMPT_FILTER, "Filter rows",
				    ui_page(ui)->list.filter ?: "");
		break;
	case ACTION_SORT:
	case ACTION_SORT_MENU:
		sorting_act(ui, action);
		break;
	case ACTION_SETUP:
		setup_menu_open(ui);
		break;
	case ACTION_CHILDREN:
		add_children(ui);
		break;
	case ACTION_NICE_OR_KILL:
		explain_nice_or_kill(ui, key);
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
		if (!act_on_selection(ui, action) && key != KEY_OTHER)
			ui_notify(ui, false, "that key does nothing here; ? lists those that do");
	}
}

static bool act_in_pane(struct ui *ui, enum action action)
{
	const struct pane *pane = panes[ui->focus];
	struct page *page = ui_page(ui);
	const struct pane *own = page->table->behaviour;

	return (own && own->act(ui, action)) || (pane->act && pane->act(ui, action)) ||
	       ((!page_tree(page, ui->view)->is_flat || !page->table->is_flat ||
		 action_rows(action, 1)) &&
		tree_list_act(&page->list, page_tree(page, ui->view), action, page->area.height));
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

static void carry_out(struct ui *ui, enum action action, int key)
{
	if (!act_in_pane(ui, action) && !timeline_act(ui, action) && !ask(ui, action))
		act(ui, action, key);
}

void dispatch_key(struct ui *ui, struct key key)
{
	enum action action = action_for_key(key.code);

	text_replace(&ui->notice, NULL);
	ui->answered.prompt.purpose = PROMPT_CLOSED;
	if (ui->prompt.purpose && key.code == FUNCTION_KEY(10)) {
		ui->wants_to_quit = true;
	} else if (ui->prompt.purpose == PROMPT_PICK) {
		enum action chosen = picker_press(ui, key.code);

		if (chosen != ACTION_NONE)
			carry_out(ui, chosen, key.code);
	} else if (ui->prompt.purpose) {
		press_in_prompt(ui, key.code);
	} else if (ui->shows_help) {
		press_in_help(ui, action, key.code);
	} else if (key.code == KEY_CLICK) {
		click(ui, key.x, key.y);
	} else {
		carry_out(ui, action, key.code);
	}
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
