#include "ui/picker.h"

static const text_list *choices_of(const struct ui *ui)
{
	return ui->events ? &ui->events->names : &ui->view->settings.choices;
}

static void choose(struct ui *ui, size_t index)
{
	ui->choice = MIN(index, choices_of(ui)->count - 1);
	prompt_open(&ui->prompt, PROMPT_PICK,
		    ui->events ? "Show which? (Up, Down, Enter)" : "Probe which? (Up, Down, Enter)",
		    choices_of(ui)->items[ui->choice]);
}

void picker_update(struct ui *ui)
{
	if (ui->view->settings.choice_serial == ui->choices_seen ||
	    (ui->prompt.purpose && ui->prompt.purpose != PROMPT_PICK))
		return;
	ui->choices_seen = ui->view->settings.choice_serial;
	choose(ui, 0);
}

void picker_offer_events(struct ui *ui)
{
	if (ui->view->feed == FEED_STREAM || (ui->events->names.count > 1 && ui->events->are_fixed))
		ui_notify(ui, true, "a pipe can be read only once, so choose its event with -e");
	else if (ui->events->names.count < 2)
		ui_notify(ui, false, "there is no other event to show in this file");
	else
		choose(ui, (ui->events->shown + 1) % ui->events->names.count);
}

bool picker_has_events(const struct ui *ui)
{
	return ui->events && ui->events->names.count > 1 && !ui->events->are_fixed;
}

static void take_choice(struct ui *ui)
{
	if (!ui->events) {
		ui->awaited = engine_set(
			ui->engine, (struct request){ SETTING_PROBE,
						      .text = choices_of(ui)->items[ui->choice] });
	} else if (ui->choice != ui->events->shown) {
		ui->events->shown = ui->choice;
		ui->events->is_chosen = ui->wants_to_quit = true;
	}
}

void picker_press(struct ui *ui, int key)
{
	enum action action = action_for_key(key);

	if (action == ACTION_ENTER)
		take_choice(ui);
	if (action == ACTION_ENTER || action == ACTION_BACK || action == ACTION_QUIT)
		ui->prompt.purpose = PROMPT_CLOSED;
	else if (action == ACTION_DOWN || action == ACTION_NEXT_PANE)
		choose(ui, (ui->choice + 1) % choices_of(ui)->count);
	else if (action == ACTION_UP)
		choose(ui, (ui->choice ?: choices_of(ui)->count) - 1);
}

int picker_draw(const struct ui *ui, struct area screen, int bottom)
{
	size_t rows = MIN(choices_of(ui)->count, (size_t)screen.height / 2);
	size_t first = ui->choice - MIN(ui->choice, rows - 1);

	for (size_t i = 0; i < rows; i++) {
		struct line line = line_in(screen, bottom - (int)(rows - i));

		line.is_selected = first + i == ui->choice;
		line_print(&line, STYLE_PLAIN, "   %s", choices_of(ui)->items[first + i]);
		line_fill(&line, STYLE_PLAIN, " ", line.end);
	}
	return bottom - (int)rows;
}
