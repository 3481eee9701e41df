#include "ui/help.h"

#include "ui/actions.h"

enum {
	KEY_WIDTH = 8,
	COLUMN_WIDTH = 78
};

static const struct action_entry legend[] = {
	{ .group = "Marks" },
	{ .key_names = "+ ! #", .help = "a call took over 10 us, 100 us, 1 ms" },
	{ .key_names = "* @ $",
	  .help = "over 10 ms, 100 ms, 1 s; +12 means that 12 calls earned +" },
	{ .key_names = "~", .help = "an estimate, scaled up from slices of time" },
	{ .key_names = ">", .help = "a count that may be too low" },
};

void help_draw(struct area area, int *top)
{
	int count = (int)(action_entry_count + ARRAY_SIZE(legend));
	int columns = MAX(area.width / COLUMN_WIDTH, 1), rows = (count + columns - 1) / columns;

	*top = MAX(MIN(*top, rows - area.height), 0);
	for (int i = 0; i < count; i++) {
		const struct action_entry *entry = i < (int)action_entry_count
							   ? &action_entries[i]
							   : &legend[i - (int)action_entry_count];
		struct line line = line_in(area, i % rows - *top);

		line.x = i / rows * COLUMN_WIDTH + 1;
		if (entry->group) {
			line_put(&line, STYLE_STRONG, entry->group);
		} else {
			line_field(&line, STYLE_ACCENT, KEY_WIDTH, entry->key_names);
			line_print(&line, STYLE_PLAIN, "  %s", entry->help);
		}
	}
}
