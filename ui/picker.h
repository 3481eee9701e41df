/* A short list to choose from, when a probe's name stands for several functions. */
#pragma once

#include "ui/state.h"

/* Opens it if the view has choices that are new. */
void picker_update(struct ui *ui);
/* Opens it on the events of a file, or says why not. */
void picker_offer_events(struct ui *ui);
bool picker_has_events(const struct ui *ui);
void picker_press(struct ui *ui, int key);
/* Draws it in the rows above `bottom`, and returns the new bottom. */
int picker_draw(const struct ui *ui, struct area screen, int bottom);
