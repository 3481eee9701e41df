/* layers [MILLISECONDS]: all time is in main > outer > middle > LEAF. */
#include "spin.h"

#ifndef LEAF
#define LEAF inner
#endif

/* A section of its own, which a test can have linked into another segment. */
KEEP __attribute__((section(".far"))) static void LEAF(long milliseconds)
{
#ifdef MAPPING_SYMBOLS
	__asm__ volatile("\"$x\":\n\"$d\":\n\"$a.1\":\n");
#endif
	spin(milliseconds);
}

KEEP void middle(long milliseconds)
{
	LEAF(milliseconds);
	sink++;
}

KEEP static void outer(long milliseconds)
{
	middle(milliseconds);
	sink++;
}

int main(int argc, char **argv)
{
	wait_at_gate();
	outer(argument_or(argc, argv, 1, 200));
	return 0;
}
