/* Draws the jumps of a function in the margin of its rows. */
#pragma once

#include "model/rows.h"

/* Sets the `arrows` of each row, all to the same width. The rows are in order of address. */
void jump_arrows_draw(struct code_row *const *rows, size_t count);
