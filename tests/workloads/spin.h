#pragma once

#include "workload.h"

#include <stdio.h>

static volatile unsigned long sink;

/* Uses CPU time in the function that it is written in. */
static inline __attribute__((always_inline)) void spin(long milliseconds)
{
	for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
		for (unsigned long i = 0; i < 400000; i++)
			sink += i;
}

/* With GATE set, says "ready" and waits for a line, so that a test can attach first. */
static inline void wait_at_gate(void)
{
	char line[8];

	if (getenv("GATE") &&
	    (puts("ready") < 0 || fflush(stdout) || !fgets(line, sizeof(line), stdin)))
		exit(1);
}
