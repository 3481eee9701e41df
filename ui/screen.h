#pragma once

#include "ui/state.h"

/* Draws everything. ncurses sends only what has changed. */
void screen_draw(struct ui *ui);
