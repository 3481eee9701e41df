/*
 * moods: takes an order, "VERB NUMBER", from each line of its input, and answers when it is done.
 * Between orders it goes on in the last mood, calm or busy.
 *
 *   calm MS, busy MS   changes the mood, and answers after so long
 *   burn MS            spends so much CPU time in burn, at once
 *   nap MS             makes one call of handle, which sleeps
 *   keep N, drop N     allocates or frees blocks of 1,000 bytes
 *   spawn N            starts short processes named "brief", one after another
 *   swarm N            the same, but each exits at once, and every tenth runs this program again
 *   roam N             calls reach by so many new stacks
 *   yield N            the same, and each call gives its CPU away
 *   sleepers N         starts so many threads that never wake
 *   crowd N            starts so many threads that never rest
 */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

enum {
	BLOCK_SIZE = 1000,
	MOST_BLOCKS = 1000,
	ROAMING_DEPTH = 18,
};

static volatile unsigned long sink;
static bool is_busy;
static void *blocks[MOST_BLOCKS];
static long block_count, ways_taken;

static inline __attribute__((always_inline)) void work(long milliseconds)
{
	for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
		for (unsigned long i = 0; i < 100000; i++)
			sink += i;
}

KEEP void routine(void)
{
	work(2);
}

KEEP void trouble(void)
{
	work(30);
}

KEEP void burn(long milliseconds)
{
	work(milliseconds);
}

KEEP void in_brief(void)
{
	work(5);
}

KEEP void handle(long milliseconds)
{
	usleep((useconds_t)milliseconds * 1000);
	sink++;
}

KEEP void keep_block(void)
{
	blocks[block_count++] = malloc(BLOCK_SIZE);
}

KEEP void reach(bool yields)
{
	if (yields)
		sched_yield();
	sink++;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
KEEP void descend(long way, int depth, bool yields)
{
	if (!depth) {
		reach(yields);
		sink++;
	} else if (way & 1) {
		sink--;
		descend(way >> 1, depth - 1, yields);
		sink *= 3;
	} else {
		descend(way >> 1, depth - 1, yields);
		sink += 3;
	}
}

static void *never_rest(void *unused)
{
	for (;;)
		trouble();
	return unused;
}

static void *never_wake(void *unused)
{
	for (;;)
		pause();
	return unused;
}

/* About 1% of a CPU if it is calm, and else 40%. Returns whether there is input. */
static bool pass_time(void)
{
	if (is_busy)
		trouble();
	else
		routine();
	return poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, is_busy ? 45 : 200);
}

static void run_child(bool is_swarming, long number)
{
	pid_t child = fork();

	if (child) {
		waitpid(child, NULL, 0);
		return;
	}
	prctl(PR_SET_NAME, "brief");
	if (!is_swarming)
		in_brief();
	else if (number % 10 == 0)
		execl("/proc/self/exe", "brief", "exit", NULL);
	_exit(0);
}

static void obey(const char *verb, long number)
{
	long end = clock_nanoseconds() + number * 1000000;
	pthread_t thread;

	if (!strcmp(verb, "calm") || !strcmp(verb, "busy"))
		for (is_busy = !strcmp(verb, "busy"); clock_nanoseconds() < end;)
			pass_time();
	else if (!strcmp(verb, "burn"))
		burn(number);
	else if (!strcmp(verb, "nap"))
		handle(number);
	else
		for (long i = 0; i < number; i++) {
			if (!strcmp(verb, "keep") && block_count < MOST_BLOCKS)
				keep_block();
			else if (!strcmp(verb, "drop") && block_count)
				free(blocks[--block_count]);
			else if (!strcmp(verb, "roam") || !strcmp(verb, "yield"))
				descend(ways_taken++, ROAMING_DEPTH, !strcmp(verb, "yield"));
			else if (!strcmp(verb, "sleepers"))
				pthread_create(&thread, NULL, never_wake, NULL);
			else if (!strcmp(verb, "crowd"))
				pthread_create(&thread, NULL, never_rest, NULL);
			else if (!strcmp(verb, "spawn") || !strcmp(verb, "swarm"))
				run_child(!strcmp(verb, "swarm"), i);
		}
}

int main(int argc, char **argv)
{
	char line[80];

	(void)argv;
	/* So that poll() sees every line that has not been obeyed yet. */
	setvbuf(stdin, NULL, _IONBF, 0);
	while (argc == 1) {
		while (!pass_time())
			continue;
		if (!fgets(line, sizeof(line), stdin))
			break;

		size_t length = strcspn(line, " ");
		line[length] = '\0';
		obey(line, strtol(line + length + 1, NULL, 10));
		puts("done");
		fflush(stdout);
	}
	return 0;
}
