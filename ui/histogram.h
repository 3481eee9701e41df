#pragma once

#include "present/histogram.h"
#include "ui/line.h"

/* Draws it at the bottom of the area, in at most `rows` with its title. Returns how many it took.
 */
int histogram_draw(struct histogram *histogram, const char *remark, struct area area, int rows);
