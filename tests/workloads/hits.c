/* For each number that it reads, calls probed() that often, 16 frames deep, and prints the
 * nanoseconds of CPU time that a call took. */
#include "workload.h"

#include <stdio.h>

static volatile long sink;

/* Saving a register makes it start with a push, or with endbr64 and a push. */
KEEP void probed(void)
{
	__asm__ volatile("" ::: "rbx");
}

KEEP static void level0(long calls)
{
	while (calls--)
		probed();
}

#define LEVEL(this, below)                                                                         \
	KEEP static void level##this(long calls)                                                   \
	{                                                                                          \
		level##below(calls);                                                               \
		sink++;                                                                            \
	}

/* With probed(), level0(), main() and the three frames that start a program. */
LEVEL(1, 0)
LEVEL(2, 1)
LEVEL(3, 2)
LEVEL(4, 3)
LEVEL(5, 4)
LEVEL(6, 5)
LEVEL(7, 6)
LEVEL(8, 7)
LEVEL(9, 8)
LEVEL(10, 9)

static double cpu_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
	for (char line[32]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
		long calls = strtol(line, NULL, 10);
		double began = cpu_nanoseconds();

		level10(calls);
		printf("%f\n", (cpu_nanoseconds() - began) / (double)calls);
	}
	return 0;
}
