/* phases FIRST SECOND: spends so many milliseconds by the clock in early, and then in late. */
#include "workload.h"

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void spin_for(long milliseconds)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do {
		for (unsigned long i = 0; i < 400000; i++)
			sink += i;
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 <
		 milliseconds);
}

KEEP void early(long milliseconds)
{
	spin_for(milliseconds);
}

KEEP void late(long milliseconds)
{
	spin_for(milliseconds);
}

int main(int argc, char **argv)
{
	early(argument_or(argc, argv, 1, 2000));
	late(argument_or(argc, argv, 2, 2000));
	return 0;
}
