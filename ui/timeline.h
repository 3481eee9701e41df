/* Looking back: the keys that choose and compare stretches of the past. */
#pragma once

#include "ui/state.h"

/* Returns false for an action that is not about time. */
bool timeline_act(struct ui *ui, enum action action);
bool timeline_can_step(const struct ui *ui);
/* Whether a file has a trigger, and some time before its trouble. */
bool timeline_has_calm(const struct ui *ui);
/* After each new view. A file with a trigger starts at its trouble. */
void timeline_follow(struct ui *ui, bool is_first_view);
/* Ends a comparison, or else returns from the past. Returns false if there is neither. */
bool timeline_go_back(struct ui *ui);
