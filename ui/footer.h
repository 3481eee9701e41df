/* The keys that are worth pressing now, each named for what it would do to the selected row. */
#pragma once

#include "ui/state.h"

struct hint {
	enum action action;
	const char *label;
};

typedef VEC(struct hint) hint_vec;

/* Most useful first. There are more than a narrow screen has room for. */
hint_vec footer_hints(struct ui *ui);
int footer_height(struct area screen);
void footer_draw(struct ui *ui, struct area area);
void footer_draw_prompt_keys(const struct prompt *prompt, struct line *line);
