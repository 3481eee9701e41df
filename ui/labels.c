#include "ui/labels.h"

#include "model/thread_states.h"
#include "model/wait_frames.h"
#include "ui/picker.h"
#include "ui/questions.h"
#include "ui/sorting.h"
#include "ui/timeline.h"

static const char *label_for_function(struct ui *ui, enum action action, const char *usual)
{
	const struct function *function = ui_selected_function(ui);
	enum image_kind kind = function && !(function->flags & FUNCTION_MARKER)
				       ? function->image->kind
				       : IMAGE_NONE;
	bool can_be_probed = ui->view->is_live && (kind == IMAGE_KERNEL || kind == IMAGE_FILE);

	switch (action) {
	case ACTION_TRACE:
		if (!can_be_probed)
			return ui->view->is_live && ui->focus == PANE_GRAPH ? usual : NULL;
		return question_system_call(ui)			? "into the kernel"
		       : function_is_traced(ui->view, function) ? "stop timing"
								: usual;
	case ACTION_PROBE:
		if (ui->focus == PANE_PROBES)
			return ui->view->is_live ? "add a probe" : NULL;
		return !can_be_probed			    ? NULL
		       : function_probe(ui->view, function) ? "stop counting"
							    : usual;
	case ACTION_SLOWEST:
		return can_be_probed ? usual : NULL;
	case ACTION_EXCLUDE:
		return !can_be_probed ? NULL : kind == IMAGE_KERNEL ? usual : "remove";
	case ACTION_ANNOTATE:
		return kind == IMAGE_NONE || ui_is_of_two_files(ui) ? NULL : usual;
	default:
		return function && !ui->view->snapshot->is_proc_profile &&
				       (ui->view->feed != FEED_FILE || ui->view->snapshot->samples)
			       ? usual
			       : NULL;
	}
}

static const char *label_for_tree(struct ui *ui, enum action action, const char *usual)
{
	const struct tree_node *node = ui_selected(ui);
	const struct page *page = ui_page(ui);

	if (!node || page->table->is_flat)
		return NULL;
	if (action == ACTION_EXPAND_ALL || action == ACTION_COLLAPSE_ALL)
		return (page->list.open_depth == UINT32_MAX) == (action == ACTION_COLLAPSE_ALL)
			       ? usual
			       : NULL;
	if (action == ACTION_COSTLIEST)
		return node->first_child ? usual : NULL;
	return (node->first_child || (node->flags & COUNT_UNOPENED && ui->view->is_live)) &&
			       tree_list_is_expanded(&page->list, node) ==
				       (action == ACTION_COLLAPSE)
		       ? usual
		       : NULL;
}

static const char *label_for_time(const struct ui *ui, enum action action, const char *usual)
{
	const struct query *query = &ui->query;

	if (!timeline_can_step(ui))
		return NULL;
	if (action == ACTION_COMPARE)
		return query->compared_to      ? "stop comparing"
		       : timeline_has_calm(ui) ? "compare with calm"
					       : usual;
	if (action == ACTION_COMPARED_EARLIER || action == ACTION_COMPARED_LATER)
		return query->compared_to ? usual : NULL;
	return query->to || action == ACTION_EARLIER ? usual : NULL;
}

/* In the order in which Esc undoes them. */
static const char *label_for_back(struct ui *ui)
{
	if (ui_page(ui)->list.filter)
		return "clear filter";
	if (ui->focus == PANE_SYMBOLS && ui->trail.count)
		return "back";
	if (ui->search)
		return "clear search";
	if (ui->query.compared_to)
		return NULL;
	if (ui->query.to)
		return ui->view->feed == FEED_FILE ? "all the time" : "now";
	return ui_is_zoomed(ui) ? "show all" : ui->focus != PANE_SYMBOLS ? "symbols" : NULL;
}

/* Nobody ends a wait for a CPU, or the time on one. */
static bool may_have_wakers(struct ui *ui)
{
	const struct tree_node *node = ui_selected(ui);
	const struct function *cause =
		node ? tree_top_of(page_tree(ui_page(ui), ui->view), node)->function : NULL;

	return snapshot_has_waits(ui->view->snapshot) &&
	       !(cause &&
		 (cause == wait_frame_running() || thread_state_of(cause) == THREAD_WITHOUT_CPU));
}

static const char *usual_label(struct ui *ui, enum action action)
{
	const struct snapshot *snapshot = ui->view->snapshot;
	const struct tree_node *node = ui_selected(ui);
	const char *usual = action_entry(action)->label;

	switch (action) {
	case ACTION_ENTER:
		if (node && !node->function && (node->task || node->image))
			return "its functions";
		if (ui->focus == PANE_SYMBOLS && ui->trail.count && (!node || !node->function))
			return NULL;
		return label_for_function(ui, action, may_have_wakers(ui) ? "who wakes it" : usual);
	case ACTION_EXPAND:
	case ACTION_COLLAPSE:
	case ACTION_EXPAND_ALL:
	case ACTION_COLLAPSE_ALL:
	case ACTION_COSTLIEST:
		return label_for_tree(ui, action, usual);
	case ACTION_BACK:
		return label_for_back(ui);
	case ACTION_EARLIER:
	case ACTION_LATER:
	case ACTION_SHORTER:
	case ACTION_LONGER:
	case ACTION_COMPARE:
	case ACTION_COMPARED_EARLIER:
	case ACTION_COMPARED_LATER:
		return label_for_time(ui, action, usual);
	case ACTION_NEXT_MATCH:
		return ui->search ? usual : NULL;
	case ACTION_SORT:
		return sorting_is_possible(ui) ? usual : NULL;
	case ACTION_HIDE_NATIVE:
		return !snapshot->has_scripts	    ? NULL
		       : ui->query.zoom.hide_native ? "show native"
						    : usual;
	case ACTION_HIDE_IDLE:
		return snapshot->unit != UNIT_NS  ? NULL
		       : ui->query.zoom.hide_idle ? "show idle"
						  : usual;
	case ACTION_ZOOM_TASK:
		return ui->query.zoom.pid || ui->trail.count ? NULL : usual;
	case ACTION_FREEZE:
		return ui->view->feed == FEED_FILE ? NULL : ui->query.frozen ? "unfreeze" : usual;
	case ACTION_BUDGET:
		return ui->view->is_live && snapshot_has_estimates(snapshot) ? usual : NULL;
	case ACTION_CHILDREN:
		return ui->view->is_live && ui_status(ui, SOURCE_SCOPE)->unwatched_children ? usual
											    : NULL;
	case ACTION_PIDS:
		return ui->view->is_live ? usual : NULL;
	case ACTION_EVENT:
		return ui->view->is_live ? usual : picker_has_events(ui) ? "event" : NULL;
	case ACTION_TRACE:
	case ACTION_PROBE:
	case ACTION_SLOWEST:
	case ACTION_EXCLUDE:
	case ACTION_ANNOTATE:
	case ACTION_RELATIVES:
		return label_for_function(ui, action, usual);
	default:
		return usual;
	}
}

const char *label_of(struct ui *ui, enum action action)
{
	const struct pane *pane = panes[ui->focus], *own = ui_page(ui)->table->behaviour;
	const char *label = usual_label(ui, action);

	label = pane->label ? pane->label(ui, action, label) : label;
	return own ? own->label(ui, action, label) : label;
}
