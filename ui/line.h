/* Draws text on one row of the screen, clipped by columns and never inside a character. */
#pragma once

#include "base/text.h"
#include "ui/terminal.h"

struct line {
	int y, x, end;
	bool is_selected; /* overrides every style */
};

/* Rows of the screen, at its full width. */
struct area {
	int top, height, width;
};

static inline struct line line_in(struct area area, int row)
{
	return (struct line){ area.top + row, 0, row >= 0 && row < area.height ? area.width : 0,
			      false };
}

/* The text must be sanitised. One that does not fit ends in an ellipsis. */
void line_put(struct line *line, enum style style, const char *text);
PRINTF_LIKE(3, 4) void line_print(struct line *line, enum style style, const char *format, ...);
/* In exactly `width` columns: on the right, or on the left if `width` is negative. */
void line_field(struct line *line, enum style style, int width, const char *text);
/* Repeats a glyph of one column up to column `end`. */
void line_fill(struct line *line, enum style style, const char *glyph, int end);

int text_columns(const char *text);
/* Draws wrapped text with a margin. Returns how many rows it needs, whether or not they fit. */
int area_paragraph(struct area area, enum style style, const char *text);
/* The same, from a row and a column on. The row may lie above the area. */
int area_paragraph_at(struct area area, int first_row, int column, enum style style,
		      const char *text);
/* The same at the bottom of the area. Returns how many rows it took. */
int area_footnote(struct area area, int most_rows, enum style style, const char *text);
