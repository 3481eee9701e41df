/* ncurses: starting it, styles and glyphs, and leaving the terminal as it was on every way out. */
#pragma once

#include "base/error.h"

/* Of a box in the flame graph. */
enum hue {
	HUE_NATIVE,
	HUE_KERNEL,
	HUE_PYTHON,
	HUE_JAVA,
	HUE_JAVASCRIPT,
	HUE_OTHER,
	HUE_COUNT
};

enum style {
	STYLE_PLAIN,
	STYLE_DIM,
	STYLE_STRONG,
	STYLE_WARNING,
	STYLE_HOT,
	STYLE_KERNEL,
	STYLE_ACCENT,
	STYLE_SELECTED,
	STYLE_FLAME_MATCH,
	STYLE_FLAME, /* see style_of_flame() */
	STYLE_COUNT = STYLE_FLAME + 2 * HUE_COUNT
};

/* Each hue has two shades, to tell neighbours apart. */
static inline enum style style_of_flame(enum hue hue, bool is_second_shade)
{
	return (enum style)(STYLE_FLAME + 2 * hue + is_second_shade);
}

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
bool terminal_has_colour(void);
int terminal_height(void);
void terminal_use_style(enum style style);
