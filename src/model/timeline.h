#pragma once

#include <stdint.h>

enum {
	TIMELINE_POINTS = 240
};

/* The time that can be looked back at, and how busy it was. */
struct timeline {
	uint64_t since; /* the last reset */
	uint64_t start, end;
	float peaks[TIMELINE_POINTS]; /* samples a second, or calls if there are none */
};
