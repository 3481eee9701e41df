#include "ui/picker.h"

void picker_open(struct ui *ui, const char *question, text_list choices, size_t first,
		 enum action (*take)(struct ui *ui, size_t choice))
{
	text_list_free(&ui->picker.choices);
	ui->picker = (struct picker){ choices, first, take, ui->picker.overloads_seen };
	prompt_open(&ui->prompt, PROMPT_PICK, question, "");
}

static enum action take_overload(struct ui *ui, size_t choice)
{
	ui->awaited = engine_set(
		ui->engine,
		(struct request){ SETTING_PROBE, .text = ui->picker.choices.items[choice] });
	return ACTION_NONE;
}

void picker_update(struct ui *ui)
{
	if (ui->view->settings.choice_serial == ui->picker.overloads_seen ||
	    (ui->prompt.purpose && ui->prompt.purpose != PROMPT_PICK && !ui->prompt.was_refused))
		return;
	ui->picker.overloads_seen = ui->view->settings.choice_serial;
	picker_open(ui, "Probe which of these", text_list_copy(&ui->view->settings.choices), 0,
		    take_overload);
}

static enum action take_event(struct ui *ui, size_t choice)
{
	if (choice != ui->events->shown) {
		ui->events->shown = choice;
		ui->events->is_chosen = ui->wants_to_quit = true;
	}
	return ACTION_NONE;
}

void picker_offer_events(struct ui *ui)
{
	if (ui->view->feed == FEED_STREAM || (ui->events->names.count > 1 && ui->events->are_fixed))
		ui_notify(ui, true, "a pipe can be read only once, so choose its event with -e");
	else if (ui->events->names.count < 2)
		ui_notify(ui, false, "there is no other event to show in this file");
	else
		picker_open(ui, "Show which event", text_list_copy(&ui->events->names),
			    (ui->events->shown + 1) % ui->events->names.count, take_event);
}

bool picker_has_events(const struct ui *ui)
{
	return ui->events && ui->events->names.count > 1 && !ui->events->are_fixed;
}

enum action picker_press(struct ui *ui, int key)
{
	enum action action = action_for_key(key);
	struct picker *picker = &ui->picker;
	long count = (long)picker->choices.count,
	     rows = action == ACTION_NEXT_PANE ? 1 : action_rows(action, (int)count);

	if (action == ACTION_ENTER || action == ACTION_BACK || action == ACTION_QUIT ||
	    action == ACTION_SETUP)
		ui->prompt.purpose = PROMPT_CLOSED;
	/* A step goes round, and a leap to the end. */
	picker->choice = (size_t)(labs(rows) > 1 ? (rows > 0) * (count - 1)
						 : ((long)picker->choice + rows + count) % count);
	return action == ACTION_ENTER ? picker->take(ui, picker->choice) : ACTION_NONE;
}

int picker_draw(const struct ui *ui, struct area screen, int bottom)
{
	const struct picker *picker = &ui->picker;
	size_t rows = MIN(picker->choices.count, (size_t)screen.height * 3 / 4);
	size_t first = picker->choice - MIN(picker->choice, rows - 1);

	for (size_t i = 0; i < rows; i++) {
		struct line line = line_in(screen, bottom - (int)(rows - i));

		line.is_selected = first + i == picker->choice;
		line_print(&line, STYLE_PLAIN, "   %s", picker->choices.items[first + i]);
		line_fill(&line, STYLE_PLAIN, " ", line.end);
	}
	return bottom - (int)rows;
}
