/* ncurses: starting it, styles and glyphs, and leaving the terminal as it was on every way out. */
#pragma once

#include "base/error.h"

enum style {
	STYLE_PLAIN,
	STYLE_DIM,
	STYLE_STRONG,
	STYLE_WARNING,
	STYLE_HOT,
	STYLE_KERNEL,
	STYLE_ACCENT,
	STYLE_SELECTED,
	STYLE_FLAME_USER,
	STYLE_FLAME_USER_2,
	STYLE_FLAME_KERNEL,
	STYLE_FLAME_OTHER,
	STYLE_FLAME_MATCH,
	STYLE_COUNT
};

enum {
	TREND_LEVELS = 8
};

struct glyphs {
	const char *rule, *collapsed, *expanded, *called_by, *then, *ellipsis, *bar, *box_edge;
	const char *trend[TREND_LEVELS];
};

/* `*notice` is set if the terminal's type had to be guessed. */
bool terminal_open(bool ascii, bool no_colour, const char **notice, struct error *error);
void terminal_close(void);
/* Gives the terminal back, stops the process, and takes it again when it is continued. */
void terminal_suspend(void);
void terminal_resize(void);

const struct glyphs *terminal_glyphs(void);
/* A bar of one column, as high as `value` is of `peak`. */
const char *terminal_level(float value, float peak);
bool terminal_is_unicode(void);
void terminal_use_style(enum style style);
