/* The top lines: what is watched, what that costs, and what was lost. */
#pragma once

#include "ui/state.h"

/* Returns how many rows it has taken. */
int header_draw(const struct ui *ui, struct area screen);
