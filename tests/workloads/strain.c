/* strain MODE [NUMBER]: calls that are too many for a budget, or whose times are hard to correct.
 */
#include "spin.h"

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	REQUESTS = 200,
	SLOW_ROWS = 4000000
};

KEEP void row(void)
{
	for (int i = 0; i < 10; i++)
		sink++;
}

KEEP void scan(long rows)
{
	while (rows--)
		row();
	sink++;
}

KEEP void reply(void)
{
	sink++;
}

KEEP void handle(long rows)
{
	scan(rows);
	reply();
	sink++;
}

KEEP void hot(void)
{
	for (int i = 0; i < 200; i++)
		sink++;
	reply();
	sink++;
}

KEEP void seldom_slow(long microseconds)
{
	if (microseconds)
		usleep((useconds_t)microseconds);
	sink++;
}

/* One request in the middle is slow. */
static void requests(long rounds)
{
	while (rounds--) {
		for (int request = 0; request < REQUESTS; request++) {
			handle(request == REQUESTS / 2 ? SLOW_ROWS : 1);
			usleep(2000);
		}
		wait_at_gate();
	}
}

/* Prints how many calls it has made in this much CPU time. */
static void flat_out(long milliseconds)
{
	long calls = 0;

	/* Calm before the storm, which must not be taken for an average. */
	usleep(150000);
	for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
		for (int i = 0; i < 1000; i++, calls++)
			hot();
	printf("%ld\n", calls);
}

static void bursts(long calls)
{
	for (int burst = 0; burst < 3; burst++) {
		usleep(400000);
		for (long i = 0; i < calls / 3; i++)
			hot();
	}
}

KEEP void work_for(long nanoseconds)
{
	for (long end = clock_nanoseconds() + nanoseconds; clock_nanoseconds() < end;)
		sink++;
}

/* Prints how many calls it has made, with a little work between them, so many frames down. */
/* NOLINTNEXTLINE(misc-no-recursion) */
KEEP static void deep_calls(long depth, long milliseconds)
{
	volatile char room[4096];
	long calls = 0;

	room[0] = 0;
	if (depth) {
		deep_calls(depth - 1, milliseconds);
	} else {
		for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;
		     calls++) {
			reply();
			work_for(50000);
		}
		printf("%ld\n", calls);
	}
	sink += room[0];
}

/* Any timer's interrupt ends a sleep with this much slack. Prints its milliseconds of CPU time. */
static void work_after_timeouts(long milliseconds)
{
	prctl(PR_SET_TIMERSLACK, 3000000);
	for (long end = clock_nanoseconds() + milliseconds * 1000000; clock_nanoseconds() < end;) {
		usleep(2000);
		work_for(600000);
	}
	printf("%ld\n", cpu_milliseconds());
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	long number = argument_or(argc, argv, 2, 1);
	pthread_t thread;

	for (long i = 0; !strcmp(argv[1], "threads") && i < number; i++)
		pthread_create(&thread, NULL, idle, NULL);
	wait_at_gate();
	if (!strcmp(argv[1], "requests"))
		requests(number);
	if (!strcmp(argv[1], "flat-out"))
		flat_out(number);
	if (!strcmp(argv[1], "deep"))
		deep_calls(1000, number);
	if (!strcmp(argv[1], "timeouts"))
		work_after_timeouts(number);
	if (!strcmp(argv[1], "bursts"))
		bursts(number);
	for (long i = 0; !strcmp(argv[1], "seldom-slow") && i < 1000; i++)
		seldom_slow(i == 500 ? number : 0);
	return 0;
}
