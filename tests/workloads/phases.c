/*
 * phases FIRST SECOND [NAP]: spends so many milliseconds by the clock in early, and then in late.
 * That sleeps for NAP microseconds after each short stretch of work.
 */
#include "workload.h"

#include <unistd.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void spin_for(long milliseconds, long nap)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do {
		for (unsigned long i = 0; i < (nap ? 20000000 : 400000); i++)
			sink += i;
		if (nap)
			usleep((useconds_t)nap);
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 <
		 milliseconds);
}

KEEP void early(long milliseconds)
{
	spin_for(milliseconds, 0);
}

KEEP void late(long milliseconds, long nap)
{
	spin_for(milliseconds, nap);
}

int main(int argc, char **argv)
{
	early(argument_or(argc, argv, 1, 2000));
	late(argument_or(argc, argv, 2, 2000), argument_or(argc, argv, 3, 0));
	return 0;
}
