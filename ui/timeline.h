/* Looking back: the keys that choose a stretch of the past, and the row that shows where it is. */
#pragma once

#include "ui/state.h"

/* Returns false for an action that is not about time. */
bool timeline_act(struct ui *ui, enum action action);
bool timeline_can_step(const struct ui *ui);
void timeline_draw(const struct ui *ui, struct line line);
