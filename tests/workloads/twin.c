/* A library that differs from its twin only in the NAME of a function. */
#include "workload.h"

static volatile long sink;

KEEP static void NAME(void (*function)(void))
{
	function();
	sink++;
}

KEEP void call_back(void (*function)(void))
{
	NAME(function);
	sink++;
}
