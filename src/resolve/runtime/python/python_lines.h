/* A code object's table from instructions to lines, in each of its three forms. */
#pragma once

#include "base/cursor.h"

struct python_lines {
	unsigned minor; /* of the version */
	uint32_t first_line;
	struct cursor table;
};

/* `instruction` is as in struct python_frame. 0 if it has no line, or the table ends too soon. */
uint32_t python_lines_find(struct python_lines lines, int32_t instruction);
uint32_t python_lines_last(struct python_lines lines);
