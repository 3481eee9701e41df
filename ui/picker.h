/* A short list to choose from, above the prompt's line. */
#pragma once

#include "ui/state.h"

/* Takes over the choices, of which there must be one. */
void picker_open(struct ui *ui, const char *question, text_list choices, size_t first,
		 enum action (*take)(struct ui *ui, size_t choice));
/* Opens it if a probe's name has turned out to stand for several functions. */
void picker_update(struct ui *ui);
/* Opens it on the events of a file, or says why not. */
void picker_offer_events(struct ui *ui);
bool picker_has_events(const struct ui *ui);
/* Returns the action that has been chosen, or ACTION_NONE. */
enum action picker_press(struct ui *ui, int key);
/* Draws it in the rows above `bottom`, and returns the new bottom. */
int picker_draw(const struct ui *ui, struct area screen, int bottom);
