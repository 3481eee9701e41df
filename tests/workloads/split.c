/* split [MILLISECONDS]: CPU time goes 60/30/10 to heavy, light and tiny, all of it in burn. */
#include "workload.h"

static volatile unsigned long sink;

KEEP void burn(long steps)
{
	for (long i = 0; i < steps; i++)
		sink += (unsigned long)i;
}

KEEP void heavy(long unit)
{
	burn(6 * unit);
	sink++;
}

KEEP void light(long unit)
{
	burn(3 * unit);
	sink++;
}

KEEP void tiny(long unit)
{
	burn(unit);
	sink++;
}

int main(int argc, char **argv)
{
	long end = argument_or(argc, argv, 1, 5000);

	/* Rounds differ in length, so that they cannot keep step with the sampling timer. */
	for (long round = 0; cpu_milliseconds() < end; round++) {
		long unit = 1000000 + round * 7919 % 500000;

		heavy(unit);
		light(unit);
		tiny(unit);
	}
	return 0;
}
