/* CPython describes these in Objects/lnotab_notes.txt, and from 3.11 in its notes on locations. */
#include "resolve/runtime/python/python_lines.h"

#include "base/alloc.h"
#include "bpf/shared_python.h"

enum {
	INSTRUCTION_SIZE = 2,
	NO_LINE_IN_3_10 = -128,
	/* From 3.11, the forms of an entry. Those below the first stay on the line. */
	FORM_SAME_LINE = 10,
	FORM_TWO_LINES_ON = 12,
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NOWHERE = 15,
	STARTS_ENTRY = 0x80,
};

/* The instructions from the end of the stretch before, up to the byte `end`. */
struct stretch {
	uint64_t end;
	int64_t line;
	bool has_line;
};

/* Six bits to a byte, the lowest first, and then the sign in the lowest bit of all. */
static int64_t read_signed(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 36; shift += 6) {
		byte = cursor_u8(table);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

static void read_location(struct cursor *table, struct stretch *stretch)
{
	uint8_t first = cursor_u8(table), form = first >> 3 & 15;

	stretch->end += (uint64_t)((first & 7) + 1) * INSTRUCTION_SIZE;
	stretch->has_line = form != FORM_NOWHERE;
	if (form >= FORM_SAME_LINE && form <= FORM_TWO_LINES_ON)
		stretch->line += form - FORM_SAME_LINE;
	else if (form == FORM_NO_COLUMNS || form == FORM_LONG)
		stretch->line += read_signed(table);
	/* The columns. */
	while (cursor_left(table) && !(*table->at & STARTS_ENTRY))
		cursor_u8(table);
}

static void read_pair(struct cursor *table, struct stretch *stretch)
{
	stretch->end += cursor_u8(table);

	int8_t change = (int8_t)cursor_u8(table);
	stretch->has_line = change != NO_LINE_IN_3_10;
	stretch->line += stretch->has_line ? change : 0;
}

/* In 3.9 a pair says where the next line starts, and the last line goes on to the end. */
static void read_old_pair(struct cursor *table, struct stretch *stretch, bool is_cut)
{
	if (stretch->has_line)
		stretch->line += (int8_t)cursor_u8(table);
	stretch->has_line = true;
	stretch->end = cursor_left(table) || is_cut ? stretch->end + cursor_u8(table) : UINT64_MAX;
}

/* Goes through the table up to the byte `offset`. Returns the line there, and notes the highest. */
static uint32_t read_up_to(struct python_lines lines, uint64_t offset, uint32_t *highest)
{
	struct stretch stretch = { .line = lines.first_line };
	bool is_cut = cursor_left(&lines.table) >= PYTHON_LONGEST_LINE_TABLE - 1;

	for (*highest = lines.first_line; stretch.end <= offset;) {
		if (lines.minor > 10)
			read_location(&lines.table, &stretch);
		else if (lines.minor == 10)
			read_pair(&lines.table, &stretch);
		else
			read_old_pair(&lines.table, &stretch, is_cut);
		if (lines.table.failed || stretch.line < 0 || stretch.line > INT32_MAX)
			return 0;
		*highest = MAX(*highest, (uint32_t)stretch.line);
	}
	return stretch.has_line ? (uint32_t)stretch.line : 0;
}

uint32_t python_lines_find(struct python_lines lines, int32_t instruction)
{
	uint32_t highest;

	/* It has not begun to run. */
	if (instruction < 0)
		return lines.first_line;
	return read_up_to(lines, (uint64_t)instruction * (lines.minor == 10 ? INSTRUCTION_SIZE : 1),
			  &highest);
}

uint32_t python_lines_last(struct python_lines lines)
{
	uint32_t highest;

	read_up_to(lines, UINT64_MAX - 1, &highest);
	return highest;
}
