/*
 * Given to -include, has a workload count only the time that a timer at TICK_HZ can see. While the
 * host runs something else, a virtual machine's clock goes on, but its timer fires once at the
 * most. So the number of samples is known however busy the host is.
 */
#pragma once

#include "workload.h"

static inline long seen_milliseconds(void)
{
	static __thread long before, seen;
	long step = cpu_milliseconds() - before;

	before += step;
	seen += step < 1000 / TICK_HZ ? step : 1000 / TICK_HZ;
	return seen;
}

#define cpu_milliseconds seen_milliseconds
