#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return timespec_ns(time);
}

/* The clock that perf, ftrace and BPF are all told to stamp their records with. */
static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

static inline void clock_sleep(uint64_t ns)
{
	nanosleep(&(struct timespec){ (time_t)(ns / SECOND), (long)(ns % SECOND) }, NULL);
}

/* The timeout that makes poll() return at `deadline` or just after it. */
static inline int clock_poll_timeout(uint64_t deadline)
{
	uint64_t now = clock_now();

	if (deadline <= now)
		return 0;
	return deadline - now > 3600 * SECOND ? 3600 * 1000
					      : (int)((deadline - now) / MILLISECOND) + 1;
}
