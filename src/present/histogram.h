/* A histogram in words, ready to be drawn on screen or printed. */
#pragma once

#include "base/units.h"
#include "model/timing.h"

struct histogram_bar {
	char label[2 * sizeof(struct figure) + sizeof(" to ")];
	struct figure highest; /* the end of its range */
	const char *marker;
	uint64_t calls;
};

/* Owns its title. */
struct histogram {
	char *title;
	const char *mark; /* before each count */
	VEC(struct histogram_bar) bars;
};

typedef VEC(struct histogram) histogram_vec;

/* Takes over the title. */
struct histogram histogram_of_timing(char *title, const struct timing *timing);
/* Makes the first bars share a row, until there are at most `rows`. */
void histogram_fit(struct histogram *histogram, size_t rows);
int histogram_label_width(const struct histogram *histogram);
/* How many of `width` columns a bar fills. One with any calls gets at least one. */
int histogram_bar_length(const struct histogram *histogram, const struct histogram_bar *bar,
			 int width);
void histogram_free(struct histogram *histogram);
