/* lines [MILLISECONDS]: in work, one loop takes three times as long as the other. */
#include "workload.h"

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void folded_in(long steps)
{
	/* clang-format off */
	for (long i = 0; i < steps; i++) sink = sink * 3 / 7; /* the inlined loop */
	/* clang-format on */
}

KEEP void helper(void)
{
	sink++;
}

KEEP void work(long steps)
{
	/* clang-format off */
	for (long i = 0; i < 3 * steps; i++) sink = sink * 3 / 7; /* the hot loop */
	/* clang-format on */
	helper();
	folded_in(steps);
}

int main(int argc, char **argv)
{
	long end = argument_or(argc, argv, 1, 500);

	for (long round = 0; cpu_milliseconds() < end; round++)
		work(100000 + round * 7919 % 50000);
	return 0;
}
