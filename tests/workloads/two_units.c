/*
 * two_units [MILLISECONDS]: all time is in main > host > wrapper > spin; the last two are inlined.
 * host is called once, with a `shade` of 7. Link it after a second copy, compiled with -DFIRST, so
 * that its unit starts none of the sections.
 */
#include "spin.h"

enum shade {
	PALE = 3,
	DARK = 7
};

struct triple {
	long first, second, third;
};

#ifdef FIRST
#define host other_host
#define wrapper other_wrapper
#define main other_main
#endif

static inline __attribute__((always_inline)) void wrapper(long milliseconds)
{
	if (milliseconds < 0)
		puts("a branch, so that its code has several ranges");
	spin(milliseconds);
	sink++;
}

/* Its result takes the first argument register, which only its type tells. */
KEEP struct triple host(enum shade shade, long milliseconds)
{
	wrapper(milliseconds); /* the call */
	return (struct triple){ shade, milliseconds, 0 };
}

int main(int argc, char **argv)
{
	wait_at_gate();
	return host(DARK, argument_or(argc, argv, 1, 50)).first != DARK;
}
