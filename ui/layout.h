/* Shares the screen's rows between the stacked panes. */
#pragma once

#include <stdbool.h>

enum {
	SLOT_COUNT = 3
};

/* `wanted` counts a pane's title row too. The heights add up to `height`. */
void layout_share(int height, const int wanted[SLOT_COUNT], int focus, bool is_alone,
		  int heights[SLOT_COUNT]);
