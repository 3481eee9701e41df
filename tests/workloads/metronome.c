/*
 * metronome MILLISECONDS CALLS: in each millisecond by the clock, bar calls beat so many times, and
 * beat allocates 100 bytes. A probe does not slow the rate, so an estimate has a true answer.
 */
#include "workload.h"

#include <sched.h>

static void *volatile kept;

KEEP void beat(void)
{
	kept = malloc(100);
	free(kept);
	kept = NULL;
}

KEEP void bar(long calls)
{
	while (calls--)
		beat();
	kept = NULL;
}

int main(int argc, char **argv)
{
	struct timespec next;

	/* So that neither a busy machine nor functop can make it late. It mostly sleeps. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 2 });
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (long left = argument_or(argc, argv, 1, 1000); left > 0; left--) {
		bar(argument_or(argc, argv, 2, 10));
		next.tv_nsec += 1000000;
		next.tv_sec += next.tv_nsec / 1000000000;
		next.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
	return 0;
}
