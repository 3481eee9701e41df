/* The orders that the page in focus can be put in. */
#pragma once

#include "ui/state.h"

bool sorting_is_possible(struct ui *ui);
/* Goes to the next order, or lists them all. */
void sorting_act(struct ui *ui, enum action action);
/* Adds the order of that view, unless it is the usual one. */
void title_add_order(const struct ui *ui, enum view view, text_buffer *title);
