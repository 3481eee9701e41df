/* A library for loader.c, whose time is in plugin_run > LEAF. */
#include "spin.h"

#ifndef LEAF
#define LEAF inner
#endif

KEEP static void LEAF(long milliseconds)
{
	spin(milliseconds);
}

void plugin_run(long milliseconds)
{
	LEAF(milliseconds);
	sink++;
}
