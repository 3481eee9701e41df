#include "ui/footer.h"

#include "ui/labels.h"

/* While the past is shown, these come before the pane's own. */
static const enum action time_actions[] = { ACTION_EARLIER,	   ACTION_LATER,
					    ACTION_COMPARE,	   ACTION_COMPARED_EARLIER,
					    ACTION_COMPARED_LATER, ACTION_BACK,
					    ACTION_ENTER,	   ACTION_SHORTER,
					    ACTION_LONGER,	   ACTION_NONE };
static const enum action first_actions[] = { ACTION_CHILDREN, ACTION_NEXT_MATCH, ACTION_NONE };
static const enum action last_actions[] = { ACTION_SAVE, ACTION_SEARCH, ACTION_FILTER,
					    ACTION_SORT, ACTION_FREEZE, ACTION_NEXT_PANE,
					    ACTION_NONE };
/* These always have their place, at the end. */
static const enum action fixed_actions[] = { ACTION_SETUP, ACTION_HELP, ACTION_QUIT };

static void add_hints(struct ui *ui, hint_vec *hints, const enum action *actions)
{
	for (; *actions != ACTION_NONE; actions++) {
		const char *label = label_of(ui, *actions);

		vec_foreach(known, hints)
			label = known->action == *actions ? NULL : label;
		if (label)
			vec_push(hints, { *actions, label });
	}
}

hint_vec footer_hints(struct ui *ui)
{
	const struct table *table = ui_page(ui)->table;
	hint_vec hints = { 0 };

	add_hints(ui, &hints, first_actions);
	if (ui->query.to || ui->query.compared_to)
		add_hints(ui, &hints, time_actions);
	add_hints(ui, &hints,
		  table->footer
			  ?: table->behaviour ? table->behaviour->footer
					      : panes[ui->focus]->footer);
	add_hints(ui, &hints, last_actions);
	return hints;
}

int footer_height(struct area screen)
{
	enum {
		ROWS_FOR_TWO = 16
	};

	return screen.height < ROWS_FOR_TWO ? 1 : 2;
}

static int width_of(enum action action, const char *label)
{
	return (int)strcspn(action_entry(action)->key_names, " ") + text_columns(label) +
	       (int)strlen("   ");
}

static void draw_hint(struct line *line, const char *key, const char *label)
{
	line_print(line, STYLE_ACCENT, " %.*s", (int)strcspn(key, " "), key);
	line_print(line, STYLE_PLAIN, " %s", label);
	line_fill(line, STYLE_PLAIN, " ", line->x + 1);
}

void footer_draw(struct ui *ui, struct area area)
{
	struct line first = line_in(area, 0), last = line_in(area, area.height - 1);
	int end = last.end - 1; /* some terminals cannot draw in their last corner */
	hint_vec hints = footer_hints(ui);

	first.end = area.height > 1 ? first.end : 0;
	for (size_t i = 0; i < ARRAY_SIZE(fixed_actions); i++)
		end -= width_of(fixed_actions[i], action_entry(fixed_actions[i])->label);
	vec_foreach(hint, &hints) {
		int width = width_of(hint->action, hint->label) - 1;

		if (first.x + width <= first.end)
			draw_hint(&first, action_entry(hint->action)->key_names, hint->label);
		else if (last.x + width <= end)
			draw_hint(&last, action_entry(hint->action)->key_names, hint->label);
	}
	line_fill(&last, STYLE_PLAIN, " ", end + 1);
	/* On a tiny screen, help and quit matter more than the setup. */
	for (size_t i = end < -1; i < ARRAY_SIZE(fixed_actions); i++)
		draw_hint(&last, action_entry(fixed_actions[i])->key_names,
			  action_entry(fixed_actions[i])->label);
	vec_free(&hints);
}

void footer_draw_prompt_keys(const struct prompt *prompt, struct line *line)
{
	bool is_of_rows = prompt->purpose == PROMPT_SEARCH || prompt->purpose == PROMPT_FILTER;

	if (prompt->purpose == PROMPT_PICK)
		draw_hint(line, "Up/Down", "move");
	draw_hint(line, "Enter",
		  prompt->purpose == PROMPT_PICK ? "choose"
		  : prompt->was_refused		 ? "try again"
		  : is_of_rows			 ? "done"
						 : "go ahead");
	draw_hint(line, "Esc", is_of_rows ? "clear" : "cancel");
	if (prompt->purpose == PROMPT_SEARCH)
		draw_hint(line, "F3", "next match");
	if (prompt->purpose == PROMPT_SETTING)
		draw_hint(line, "Tab", "complete");
	if (prompt->purpose != PROMPT_PICK && prompt->is_untouched && *prompt->text)
		draw_hint(line, "Right", "edit; typing replaces it");
}
