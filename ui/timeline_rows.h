/* Under the header: how busy each part of the time was, and which parts are on the screen. */
#pragma once

#include "ui/state.h"

/* 0 while the present is shown alone. */
int timeline_rows_height(const struct ui *ui);
void timeline_rows_draw(const struct ui *ui, struct area area);
