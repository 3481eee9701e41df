#pragma once

#include "ui/line.h"

/* Keeps `*top`, the first line shown, within the text. */
void help_draw(struct area area, int *top);
