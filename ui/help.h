/* The help: what the present pane shows, its keys, the header's words, and then all keys. */
#pragma once

#include "ui/state.h"

/* `last` is the screen's last row. */
void help_draw(struct ui *ui, struct area area, struct line last);
