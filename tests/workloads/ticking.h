/*
 * Given to -include, has a workload count its time in the ticks of a timer at TICK_HZ. An emulated
 * timer misses its turns while the host runs something else. The sampling timer misses as many, so
 * the number of samples is known however busy the host is.
 */
#pragma once

#include "workload.h"

#include <stdint.h>
#include <sys/timerfd.h>
#include <unistd.h>

static inline long ticked_milliseconds(void)
{
	static const struct itimerspec each_tick = { { 0, 1000000000 / TICK_HZ },
						     { 0, 1000000000 / TICK_HZ } };
	static int timer;
	static long ticks;
	uint64_t turns;

	if (!timer) {
		timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
		timerfd_settime(timer, 0, &each_tick, NULL);
	}
	ticks += read(timer, &turns, sizeof(turns)) > 0;
	return ticks * 1000 / TICK_HZ;
}

#define cpu_milliseconds ticked_milliseconds
