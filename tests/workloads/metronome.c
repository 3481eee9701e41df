/*
 * metronome MILLISECONDS CALLS: in each millisecond by the clock, bar calls beat so many times, and
 * beat allocates 100 bytes. A probe does not slow the rate, so an estimate has a true answer.
 * Prints the number of calls.
 */
#include "workload.h"

#include <sched.h>
#include <stdio.h>

enum {
	MILLISECOND = 1000000,
	SECOND = 1000000000
};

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
	long calls = 0, each = argument_or(argc, argv, 2, 10);
	long end = clock_nanoseconds() + argument_or(argc, argv, 1, 1000) * MILLISECOND;

	/* So that neither a busy machine nor functop can make it late. It mostly sleeps. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 2 });
	for (long next = 0; next < end; calls += each) {
		bar(each);
		/* To catch up after a stall would be a burst. */
		next = (clock_nanoseconds() / MILLISECOND + 1) * MILLISECOND;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ next / SECOND, next % SECOND }, NULL);
	}
	printf("%ld\n", calls);
	return 0;
}
