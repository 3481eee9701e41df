/* A library with a symbol in two versions, of which the old one calls the new. */
#include "workload.h"

static volatile long total;

KEEP static long real_twice(long n)
{
	total++;
	return 2 * n;
}

extern long twice_new(long n) __attribute__((alias("real_twice")));

KEEP long twice_old(long n)
{
	return real_twice(n) + (total > 0) - 1;
}

__asm__(".symver twice_old, twice@OLD");
__asm__(".symver twice_new, twice@@NEW");

KEEP void call_back(void (*function)(void))
{
	function();
	total += twice_old(1) + real_twice(1);
}
