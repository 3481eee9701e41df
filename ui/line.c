#include "ui/line.h"

#include <curses.h>
#include <wchar.h>

/* Takes the next character, or '?' if the terminal cannot show it. Returns its width. */
static int next_character(const char **text, wchar_t *shown)
{
	if (**text >= ' ' && **text <= '~') {
		*shown = (wchar_t) * (*text)++;
		return 1;
	}

	uint32_t character;
	size_t length = text_decode(*text, &character);
	int width = length && character > '~' && terminal_is_unicode() ? wcwidth((wchar_t)character)
								       : -1;

	*text += MAX(length, 1);
	*shown = width < 0 ? L'?' : (wchar_t)character;
	return width < 0 ? 1 : width;
}

int text_columns(const char *text)
{
	int columns = 0;
	wchar_t shown;

	while (*text)
		columns += next_character(&text, &shown);
	return columns;
}

static void put_until(struct line *line, const char *text, int end)
{
	move(line->y, line->x);
	while (*text) {
		wchar_t shown;
		int width = next_character(&text, &shown);

		if (line->x + width > end)
			return;
		addnwstr(&shown, 1);
		line->x += width;
	}
}

void line_put(struct line *line, enum style style, const char *text)
{
	if (line->x >= line->end)
		return;
	terminal_use_style(line->is_selected ? STYLE_SELECTED : style);
	if (line->x + text_columns(text) <= line->end) {
		put_until(line, text, line->end);
		return;
	}
	put_until(line, text, line->end - 1);
	put_until(line, terminal_glyphs()->ellipsis, line->end);
	put_until(line, " ", line->end);
}

void line_print(struct line *line, enum style style, const char *format, ...)
{
	char *text = FORMATTED(format);

	line_put(line, style, text);
	free(text);
}

void line_fill(struct line *line, enum style style, const char *glyph, int end)
{
	int missing = MIN(end, line->end) - line->x;
	wchar_t shown[2] = { 0 };
	cchar_t cell;

	if (missing <= 0)
		return;
	next_character(&glyph, shown);
	setcchar(&cell, shown, A_NORMAL, 0, NULL);
	terminal_use_style(line->is_selected ? STYLE_SELECTED : style);
	mvhline_set(line->y, line->x, &cell, missing);
	line->x += missing;
}

void line_field(struct line *line, enum style style, int width, const char *text)
{
	struct line field = *line;

	field.end = MIN(line->x + abs(width), line->end);
	if (width > 0)
		line_fill(&field, style, " ", line->x + width - text_columns(text));
	line_put(&field, style, text);
	line_fill(&field, style, " ", field.end);
	line->x = field.x;
}

int area_paragraph(struct area area, enum style style, const char *text)
{
	return area_paragraph_at(area, 0, 0, style, text);
}

int area_paragraph_at(struct area area, int first_row, int column, enum style style,
		      const char *text)
{
	int row = 0;

	for (; *text; row++) {
		const char *end = text, *last_space = NULL;
		struct line line = line_in(area, first_row + row);
		wchar_t shown;

		for (int columns = 0; *end;) {
			const char *next = end;

			last_space = *end == ' ' && end != text ? end : last_space;
			columns += next_character(&next, &shown);
			if (columns > area.width - column - 2 && end != text)
				break;
			end = next;
		}
		end = *end && last_space ? last_space : end;
		line.x = column;
		/* The last row takes all the rest, and so ends in an ellipsis if that is cut. */
		line_print(&line, style, " %.*s",
			   !first_row && row == area.height - 1 ? INT_MAX : (int)(end - text),
			   text);
		text = end + strspn(end, " ");
	}
	return row;
}

int area_footnote(struct area area, int most_rows, enum style style, const char *text)
{
	int rows =
		MIN(area_paragraph((struct area){ .width = area.width }, style, text), most_rows);

	area_paragraph((struct area){ area.top + area.height - rows, rows, area.width }, style,
		       text);
	return rows;
}
