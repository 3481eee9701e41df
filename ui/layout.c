#include "ui/layout.h"

#include <sys/param.h>

/* A title, column titles and a few rows. */
enum {
	SMALLEST_FOCUS = 8,
	SMALL_PANE = 4
};

void layout_share(int height, const int wanted[SLOT_COUNT], int focus, bool is_alone,
		  int heights[SLOT_COUNT])
{
	int left = MAX(height, 0);

	for (int slot = 0; slot < SLOT_COUNT; slot++) {
		int share = MIN(wanted[slot], MAX(height / 4, SMALL_PANE));

		heights[slot] = slot == focus || is_alone	 ? 0
				: left - share >= SMALLEST_FOCUS ? share
								 : left > SMALLEST_FOCUS;
		left -= heights[slot];
	}

	/* What the focused pane has no use for goes to the top one, which always has more to show.
	 */
	heights[focus] = focus && heights[0] ? MIN(left, MAX(wanted[focus], height / 2)) : left;
	heights[0] += left - heights[focus];
}
