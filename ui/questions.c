#include "ui/questions.h"

#include "model/probe_spec.h"

#include <ctype.h>

/* These take an empty answer for Esc. */
#define NEEDS_NAME                                                                                 \
	(SETTING_BIT(SETTING_EVENT) | SETTING_BIT(SETTING_PROBE) | SETTING_BIT(SETTING_UNPROBE) |  \
	 SETTING_BIT(SETTING_PAUSE_PROBE) | SETTING_BIT(SETTING_RESUME_PROBE) |                    \
	 SETTING_BIT(SETTING_USER_ROOT) | SETTING_BIT(SETTING_UNROOT) |                            \
	 SETTING_BIT(SETTING_CROSSING))

#define OF_A_GRAPH                                                                                 \
	(SETTING_BIT(SETTING_FILTER) | SETTING_BIT(SETTING_NOTRACE) | SETTING_BIT(SETTING_DEPTH) | \
	 SETTING_BIT(SETTING_THRESHOLD) | SETTING_BIT(SETTING_INTERRUPTS) |                        \
	 SETTING_BIT(SETTING_SLEEP_TIME) | SETTING_BIT(SETTING_NARROW) |                           \
	 SETTING_BIT(SETTING_TRACING))

static const struct {
	enum action action;
	enum setting setting;
	const char *question;
} questions[] = {
	{ ACTION_PIDS, SETTING_PIDS, "Watch PIDs, or all" },
	{ ACTION_EVENT, SETTING_EVENT, "Measure" },
	{ ACTION_PROBE, SETTING_PROBE, "Count the calls of" },
	{ ACTION_SLOWEST, SETTING_PROBE, "Explain slow calls" },
	{ ACTION_NONE, SETTING_UNPROBE, "Remove probe" },
	{ ACTION_NONE, SETTING_PAUSE_PROBE, "Pause probe" },
	{ ACTION_NONE, SETTING_RESUME_PROBE, "Resume probe" },
	{ ACTION_TRACE, SETTING_ROOTS, "Time the calls below" },
	{ ACTION_NONE, SETTING_USER_ROOT, "Time the calls below" },
	{ ACTION_NONE, SETTING_UNROOT, "Stop timing the calls below" },
	{ ACTION_NONE, SETTING_CROSSING, "Go on into the kernel at" },
	{ ACTION_FUNCTIONS, SETTING_FUNCTIONS, "Count these kernel functions by caller" },
	{ ACTION_TRACE_FILTER, SETTING_FILTER, "Trace only" },
	{ ACTION_NOTRACE, SETTING_NOTRACE, "Exclude" },
	{ ACTION_EXCLUDE, SETTING_NOTRACE, "Exclude" },
	{ ACTION_DEPTH, SETTING_DEPTH, "Depth of the graph (0 is no limit)" },
	{ ACTION_THRESHOLD, SETTING_THRESHOLD, "Keep calls that take at least" },
	{ ACTION_BUDGET, SETTING_BUDGET,
	  "Budget in % of a CPU (0 is no limit, and counts exactly)" },
	{ ACTION_INTERRUPTS, SETTING_INTERRUPTS, "Interrupts in the graph" },
	{ ACTION_SLEEP_TIME, SETTING_SLEEP_TIME, "Count time asleep" },
	{ ACTION_NARROW, SETTING_NARROW, "Hook only known callees (off hooks everything)" },
	{ ACTION_TRACING, SETTING_TRACING, "Switch tracing" },
};

static void open_prompt(struct ui *ui, enum setting setting, const char *question, const char *text)
{
	text_replace(&ui->edited_probe, NULL);
	prompt_open(&ui->prompt, PROMPT_SETTING, question, text);
	ui->prompt.setting = setting;
	engine_complete(ui->engine, setting, ui->prompt.text);
}

static void ask(struct ui *ui, enum setting setting, const char *text)
{
	size_t i = 0;

	while (questions[i].setting != setting)
		i++;
	open_prompt(ui, setting, questions[i].question, text);
}

/* The list with `word` added; or without it, if it is there and `may_remove` is set. */
static char *toggle_word(const text_list *words, const char *word, bool may_remove)
{
	text_list result = { 0 };

	vec_foreach(each, words)
		if (!word || (strcmp(*each, word) != 0 && strcmp(*each, "all") != 0))
			text_list_add(&result, *each);
	if (word && !(may_remove && text_list_has(words, word)))
		text_list_add(&result, word);

	char *text = text_list_join(&result, " ");
	text_list_free(&result);
	return text;
}

static bool is_real(const struct function *function, enum image_kind kind)
{
	return function && function->image->kind == kind && !(function->flags & FUNCTION_MARKER) &&
	       function->name[0] != '[';
}

static void ask_probe(struct ui *ui, const struct function *function)
{
	if (function && function->flags & FUNCTION_INLINED)
		ui_notify(ui, false,
			  "%s is inlined here, and only calls that are not inlined can be counted",
			  function->name);
	else if (is_real(function, IMAGE_JIT))
		ui_notify(ui, false, "code that is compiled at run time cannot be probed");
	if (!is_real(function, IMAGE_FILE) && !is_real(function, IMAGE_KERNEL)) {
		ask(ui, SETTING_PROBE, "");
		return;
	}

	const char *present = ui->focus == PANE_PROBES ? NULL : function_probe(ui->view, function);
	char *spec = xasprintf("%s:%s", function->image->name, function->name);
	ask(ui, present ? SETTING_UNPROBE : SETTING_PROBE, present ?: spec);
	free(spec);
}

/* The 99th percentile of its calls so far, as `slow=` takes it. */
static struct figure offered_threshold(const struct ui *ui, const char *spec)
{
	const struct tree *probes = &ui->view->snapshot->views[VIEW_PROBES];
	struct figure offered = { SLOW_AT_P99 };

	tree_foreach_child(row, probes, 0) {
		const struct probe_figures *figures = tree_at(probes, row)->probe;

		if (!figures->totals.timing.calls || strcmp(figures->probe.spec, spec) != 0)
			continue;
		offered = units_duration(timing_percentile(&figures->totals.timing, 99));

		char *space = strchr(offered.text, ' ');
		memmove(space, space + 1, strlen(space));
	}
	return offered;
}

/* A probe that it has already gets the clause. */
static void ask_why_slow(struct ui *ui, const struct function *function)
{
	const struct probe *selected = ui_selected_probe(ui);
	const char *present = selected	 ? selected->spec
			      : function ? function_probe(ui->view, function)
					 : NULL;

	if (present && probe_spec_has_slow(present)) {
		ui_show_slow_calls(ui);
		return;
	}
	if (!present && !is_real(function, IMAGE_FILE) && !is_real(function, IMAGE_KERNEL)) {
		ui_notify(ui, false,
			  "select a function first, or press b and write FUNCTION slow=100ms");
		return;
	}

	char *spec = present ? xasprintf("%s slow=%s", present, offered_threshold(ui, present).text)
			     : xasprintf("%s:%s slow=" SLOW_AT_P99, function->image->name,
					 function->name);
	open_prompt(ui, SETTING_PROBE, "Explain slow calls", spec);
	text_replace(&ui->edited_probe, present);
	/* All but the time. */
	strrchr(spec, '=')[1] = '\0';
	text_copy(ui->prompt.before_time, spec);
	free(spec);
}

static void ask_about_probe(struct ui *ui, enum action action, const struct probe *probe)
{
	if (!probe) {
		ui_notify(ui, false, "select a probe first; b adds one");
		return;
	}
	if (action == ACTION_EDIT_PROBE) {
		open_prompt(ui, SETTING_PROBE, "Change probe to", probe->spec);
		ui->edited_probe = xstrdup(probe->spec);
		return;
	}
	ask(ui,
	    action == ACTION_EXCLUDE	   ? SETTING_UNPROBE
	    : probe->state == STATE_PAUSED ? SETTING_RESUME_PROBE
					   : SETTING_PAUSE_PROBE,
	    probe->spec);
}

static char *prefill_pids(struct ui *ui, const text_list *present)
{
	const struct tree_node *node = ui_selected(ui);

	if (!node || !node->task || !node->task->pid)
		return present->count ? text_list_join(present, " ") : xstrdup("all");
	/* The only one stays: an empty list would mean the whole system. */
	return toggle_word(present, units_plain(node->task->pid).text, present->count > 1);
}

static char *prefill(struct ui *ui, enum action action, enum setting setting)
{
	const struct function *function = ui_selected_function(ui);
	const struct setting_value *present = &ui->view->settings.values[setting];
	const char *name = is_real(function, IMAGE_KERNEL) ? function->name : NULL;

	switch (action) {
	case ACTION_PIDS:
		return prefill_pids(ui, &present->items);
	case ACTION_TRACE:
	case ACTION_EXCLUDE:
		return toggle_word(&present->items, name, true);
	case ACTION_FUNCTIONS:
		return toggle_word(&present->items, present->items.count ? NULL : name, false);
	case ACTION_TRACE_FILTER:
	case ACTION_NOTRACE:
		return text_list_join(&present->items, " ");
	case ACTION_TRACING:
		/* After a failure it is on in name only. */
		return xstrdup(present->is_on &&
					       ui_status(ui, SOURCE_TRACING)->state != STATE_FAILED
				       ? "off"
				       : "on");
	case ACTION_EVENT:
		return xstrdup(present->is_on ? "cpu" : "off-cpu");
	case ACTION_BUDGET:
		return xstrdup(present->is_on ? "0" : "20");
	default:
		return xstrdup(present->text ?: present->is_on ? "off" : "on");
	}
}

const char *question_system_call(struct ui *ui)
{
	const struct tree_node *node = ui_selected(ui);
	const char *entered =
		node && ui_page(ui)->table->view == VIEW_GRAPH ? node->timing->system_call : NULL;
	char *roots = text_list_join(&ui->view->settings.values[SETTING_ROOTS].items, " ");
	bool is_new = entered && *entered && strcmp(entered, roots) != 0;

	free(roots);
	return is_new ? entered : NULL;
}

/* x on any row of a user tree is about its root. */
static void ask_user_root(struct ui *ui, enum action action, const struct function *function)
{
	if (action == ACTION_TRACE && question_system_call(ui)) {
		ask(ui, SETTING_CROSSING, question_system_call(ui));
		return;
	}
	if (action == ACTION_EXCLUDE)
		function = tree_top_of(page_tree(ui_page(ui), ui->view), ui_selected(ui))->function;
	if (function->flags & FUNCTION_INLINED)
		ui_notify(ui, false,
			  "%s is inlined here, and only calls that are not inlined can be timed",
			  function->name);

	char *spec = xasprintf("%s:%s", function->image->name, function->name);
	ask(ui, function_is_traced(ui->view, function) ? SETTING_UNROOT : SETTING_USER_ROOT, spec);
	free(spec);
}

/* The flat tracer takes the place of the kernel's graph, which m then brings back. */
static void ask_for_graph_again(struct ui *ui)
{
	const struct function *function = ui_selected_function(ui);
	bool has_user_roots = ui->view->settings.values[SETTING_USER_ROOT].items.count;

	ask(ui, SETTING_ROOTS,
	    ui->last_roots && *ui->last_roots			 ? ui->last_roots
	    : !has_user_roots && is_real(function, IMAGE_KERNEL) ? function->name
								 : "");
	ui->prompt.question = has_user_roots && !*ui->prompt.text
				      ? "Back to the graph; add kernel functions, if you like"
				      : ui->prompt.question;
}

static void explain_script(struct ui *ui, enum action action, const struct function *function)
{
	ui_notify(ui, false,
		  action != ACTION_TRACE
			  ? "%s is not machine code, so it cannot be probed. Press Enter, and "
			    "probe a "
			    "native function that it calls: those stacks show its lines."
			  : "%s is not machine code, so its calls cannot be timed. Press Enter for "
			    "the "
			    "time in what it calls, or a for the time on each line.",
		  function->name);
}

bool question_ask(struct ui *ui, enum action action)
{
	size_t i = 0;

	while (i < ARRAY_SIZE(questions) && questions[i].action != action)
		i++;
	if ((i == ARRAY_SIZE(questions) && action != ACTION_EDIT_PROBE) || action == ACTION_NONE)
		return false;

	if (!ui->view->is_live) {
		ui_notify(ui, true,
			  "this is a recording, and that key works only in a live session");
	} else if (action == ACTION_EDIT_PROBE ||
		   (ui->focus == PANE_PROBES &&
		    (action == ACTION_EXCLUDE || action == ACTION_TRACING))) {
		ask_about_probe(ui, action, ui_selected_probe(ui));
	} else if ((action == ACTION_TRACE || action == ACTION_PROBE || action == ACTION_SLOWEST) &&
		   ui->focus != PANE_PROBES && function_is_in_script(ui_selected_function(ui))) {
		explain_script(ui, action, ui_selected_function(ui));
	} else if ((action == ACTION_TRACE ||
		    (action == ACTION_EXCLUDE && ui->focus == PANE_GRAPH)) &&
		   is_real(ui_selected_function(ui), IMAGE_FILE)) {
		ask_user_root(ui, action, ui_selected_function(ui));
	} else if (action == ACTION_FUNCTIONS && ui_counts_functions(ui) &&
		   ui_status(ui, SOURCE_TRACING)->state != STATE_FAILED) {
		ask_for_graph_again(ui);
	} else if (action == ACTION_SLOWEST) {
		ask_why_slow(ui, ui_selected_function(ui));
	} else if (action == ACTION_PROBE) {
		ask_probe(ui, ui_selected_function(ui));
	} else {
		char *text = prefill(ui, action, questions[i].setting);

		ask(ui, questions[i].setting, text);
		free(text);
	}
	return true;
}

static bool is_bare_time(const struct prompt *prompt)
{
	return *prompt->before_time &&
	       (isdigit((unsigned char)prompt->text[0]) || !strcmp(prompt->text, SLOW_AT_P99));
}

void question_edited(struct ui *ui)
{
	if (!is_bare_time(&ui->prompt))
		engine_complete(ui->engine, ui->prompt.setting, ui->prompt.text);
}

void question_answer(struct ui *ui)
{
	enum setting setting = ui->prompt.setting;
	char whole[2 * PROMPT_SIZE];

	snprintf(whole, sizeof(whole), "%s%s",
		 is_bare_time(&ui->prompt) ? ui->prompt.before_time : "", ui->prompt.text);

	const char *text = text_trim(whole);
	if (SETTING_BIT(setting) & NEEDS_NAME && !*text)
		return;
	/* Either prompt takes either kind of root. */
	if (setting == SETTING_ROOTS || setting == SETTING_USER_ROOT)
		setting = probe_spec_names_user_code(text) ? SETTING_USER_ROOT : SETTING_ROOTS;

	if (setting == SETTING_FUNCTIONS && !ui_counts_functions(ui)) {
		free(ui->last_roots);
		ui->last_roots =
			text_list_join(&ui->view->settings.values[SETTING_ROOTS].items, " ");
	}
	ui->awaited = engine_set(ui->engine,
				 (struct request){ setting, text, .replaced = ui->edited_probe });
	if (setting == SETTING_DEPTH && ui->view->settings.values[SETTING_USER_ROOT].items.count)
		ui->pages[VIEW_GRAPH].list.open_depth =
			(uint32_t)strtoul(text, NULL, 10) ?: UINT32_MAX;
	if (SETTING_BIT(setting) & OF_A_GRAPH && ui_status(ui, SOURCE_TRACING)->state == STATE_OFF)
		ui_notify(ui, false, "this will apply to the next graph, which f starts");
	if (setting == SETTING_PIDS)
		ui->query.zoom.pid = ui->query.zoom.tid = 0;
	if (setting == SETTING_PROBE && probe_spec_has_slow(text))
		ui_show_slow_calls(ui);
	else if (setting == SETTING_PROBE)
		ui_focus(ui, PANE_PROBES);
	if ((setting == SETTING_ROOTS && *text) || setting == SETTING_USER_ROOT ||
	    setting == SETTING_FUNCTIONS) {
		ui->shows_calls = false;
		ui_focus(ui, PANE_GRAPH);
	}
}

/* Else what the user types next, to put it right, would run as keys. */
void question_follow_refusal(struct ui *ui)
{
	const struct refusal *refusal = &ui->view->refusal;
	bool is_new = refusal->serial != ui->refusals_seen;

	ui->refusals_seen = refusal->serial;
	if (!is_new || !ui->answered.prompt.purpose || ui->prompt.purpose)
		return;
	ui->prompt = ui->answered.prompt;
	ui->prompt.is_untouched = ui->prompt.was_refused = true;
	ui->answered.prompt.purpose = PROMPT_CLOSED;
	ui->probe_table = ui->answered.probe_table;
	ui_focus(ui, ui->answered.origin);

	char *cause = text_sanitize(refusal->cause.message);
	ui_notify(ui, true, "%s", cause);
	free(cause);
}
