#pragma once

/* A function that stays a function, under its own name, at any level of optimisation. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noinline, noipa))
#endif

#include <stdlib.h>
#include <time.h>

static inline long argument_or(int argc, char **argv, int index, long fallback)
{
	return index < argc ? strtol(argv[index], NULL, 0) : fallback;
}

static inline long clock_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Work is measured in CPU time, so that a busy machine changes no test's number of samples. */
static inline long cpu_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
