/* The events of a file. The screen ends when the user chooses another. */
#pragma once

#include "base/text.h"

struct ui_events {
	text_list names;
	size_t shown;	/* an index */
	bool are_fixed; /* since the file cannot be read again */
	bool is_chosen;
};
