#include "ui/setup_menu.h"

#include "ui/picker.h"

static const struct item {
	enum action action;
	const char *text;
	enum setting setting; /* SETTING_COUNT for those of the screen, which a file has too */
} items[] = {
	{ ACTION_CUMULATIVE, "Show all samples, not only the last 10 s", SETTING_COUNT },
	{ ACTION_HIDE_KERNEL, "Hide the kernel's functions", SETTING_COUNT },
	{ ACTION_HIDE_USER, "Hide the programs' functions", SETTING_COUNT },
	{ ACTION_HIDE_NATIVE, "Show only Python, Java and JavaScript", SETTING_COUNT },
	{ ACTION_HIDE_IDLE, "Hide threads that only wait for work", SETTING_COUNT },
	{ ACTION_MAXIMISE, "Show one pane at a time", SETTING_COUNT },
	{ ACTION_EVENT, "What is measured", SETTING_EVENT },
	{ ACTION_PIDS, "Which processes are watched", SETTING_PIDS },
	{ ACTION_CHILDREN, "Watch their older children too", SETTING_CHILDREN },
	{ ACTION_BUDGET, "Limit what counting and timing may cost", SETTING_BUDGET },
	{ ACTION_DEPTH, "Graph: levels", SETTING_DEPTH },
	{ ACTION_THRESHOLD, "Graph: count only calls that take at least", SETTING_THRESHOLD },
	{ ACTION_TRACE_FILTER, "Kernel graph: trace only", SETTING_FILTER },
	{ ACTION_NOTRACE, "Kernel graph: leave out", SETTING_NOTRACE },
	{ ACTION_INTERRUPTS, "Kernel graph: show interrupts", SETTING_INTERRUPTS },
	{ ACTION_SLEEP_TIME, "Kernel graph: count time asleep", SETTING_SLEEP_TIME },
	{ ACTION_NARROW, "Kernel graph: hook only known callees", SETTING_NARROW },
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
