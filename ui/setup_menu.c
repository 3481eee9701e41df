#include "ui/setup_menu.h"

#include "ui/picker.h"

static const struct item {
	enum action action;
	enum setting setting; /* SETTING_COUNT for those of the screen, which a file has too */
	const char *text;
} items[] = {
	{ ACTION_CUMULATIVE, SETTING_COUNT, "Show all samples, not only the last 10 s" },
	{ ACTION_HIDE_KERNEL, SETTING_COUNT, "Hide the kernel's functions" },
	{ ACTION_HIDE_USER, SETTING_COUNT, "Hide the programs' functions" },
	{ ACTION_HIDE_NATIVE, SETTING_COUNT, "Show only Python, Java and JavaScript" },
	{ ACTION_HIDE_IDLE, SETTING_COUNT, "Hide threads that only wait for work" },
	{ ACTION_MAXIMISE, SETTING_COUNT, "Show one pane at a time" },
	{ ACTION_EVENT, SETTING_EVENT, "What is measured" },
	{ ACTION_PIDS, SETTING_PIDS, "Which processes are watched" },
	{ ACTION_CHILDREN, SETTING_CHILDREN, "Watch their older children too" },
	{ ACTION_BUDGET, SETTING_BUDGET, "Limit what counting and timing may cost" },
	{ ACTION_DEPTH, SETTING_DEPTH, "Graph: levels" },
	{ ACTION_THRESHOLD, SETTING_THRESHOLD, "Graph: count only calls that take at least" },
	{ ACTION_TRACE_FILTER, SETTING_FILTER, "Kernel graph: trace only" },
	{ ACTION_NOTRACE, SETTING_NOTRACE, "Kernel graph: leave out" },
	{ ACTION_INTERRUPTS, SETTING_INTERRUPTS, "Kernel graph: show interrupts" },
	{ ACTION_SLEEP_TIME, SETTING_SLEEP_TIME, "Kernel graph: count time asleep" },
	{ ACTION_NARROW, SETTING_NARROW, "Kernel graph: hook only known callees" },
};

static bool is_on(const struct ui *ui, const struct item *item)
{
	switch (item->action) {
	case ACTION_CUMULATIVE:
		return ui->query.cumulative;
	case ACTION_HIDE_KERNEL:
		return ui->query.zoom.hide_kernel;
	case ACTION_HIDE_USER:
		return ui->query.zoom.hide_user;
	case ACTION_HIDE_NATIVE:
		return ui->query.zoom.hide_native;
	case ACTION_HIDE_IDLE:
		return ui->query.zoom.hide_idle;
	case ACTION_MAXIMISE:
		return ui_shows_one_pane(ui);
	case ACTION_CHILDREN:
		return !ui_status(ui, SOURCE_SCOPE)->unwatched_children;
	default:
		return ui->view->settings.values[item->setting].is_on;
	}
}

static char *value_of(const struct ui *ui, const struct item *item)
{
	const struct setting_value *values = ui->view->settings.values;

	switch (item->setting) {
	case SETTING_EVENT:
	case SETTING_PIDS:
		return xstrdup(ui_status(ui, item->setting == SETTING_PIDS ? SOURCE_SCOPE
									   : SOURCE_SAMPLING)
				       ->summary);
	case SETTING_DEPTH:
	case SETTING_THRESHOLD:
		return xstrdup(values[item->setting].text ?: "");
	case SETTING_FILTER:
	case SETTING_NOTRACE:
		return values[item->setting].items.count
			       ? text_list_join(&values[item->setting].items, " ")
			       : xstrdup("not set");
	default:
		return xstrdup(is_on(ui, item) ? "yes" : "no");
	}
}

static enum action take_item(UNUSED struct ui *ui, size_t choice)
{
	return items[choice].action;
}

void setup_menu_open(struct ui *ui)
{
	text_list lines = { 0 };

	for (const struct item *item = items; item < items + ARRAY_SIZE(items) &&
					      (ui->view->is_live || item->setting == SETTING_COUNT);
	     item++) {
		char *value = value_of(ui, item);

		vec_push(&lines, text_format_sanitized("%s  %-43s %s",
						       action_entry(item->action)->key_names,
						       item->text, value));
		free(value);
	}
	picker_open(ui, "Change which setting", lines, 0, take_item);
}
