/*
 * relay ROUNDS [DEPTH]: two processes on one CPU hand a byte back and forth, so that switching
 * between them is most of their work. Meanwhile a thread sleeps. Prints the CPU time of a round,
 * and the length of that sleep, in nanoseconds.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "workload.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int finish[2];
static long slept;

static long cpu_nanoseconds(int who)
{
	struct rusage used;

	getrusage(who, &used);
	return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000000 +
	       (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000;
}

KEEP void *bystander(void *unused)
{
	long start = clock_nanoseconds();
	char byte;

	if (read(finish[0], &byte, 1) == 1)
		slept = clock_nanoseconds() - start;
	return unused;
}

KEEP void pass(int from, int to, long rounds)
{
	char byte;

	while (rounds-- && read(from, &byte, 1) == 1 && write(to, &byte, 1) == 1)
		;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
KEEP static void pass_below(long depth, int from, int to, long rounds)
{
	if (depth)
		pass_below(depth - 1, from, to, rounds);
	else
		pass(from, to, rounds);
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	long rounds = argument_or(argc, argv, 1, 100000), before = cpu_nanoseconds(RUSAGE_SELF);
	long depth = argument_or(argc, argv, 2, 0);
	int out[2], in[2];
	pthread_t thread;
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET((size_t)sched_getcpu(), &here);
	if (sched_setaffinity(0, sizeof(here), &here) || pipe(out) || pipe(in) || pipe(finish) ||
	    write(in[1], "", 1) != 1 || pthread_create(&thread, NULL, bystander, NULL))
		return 1;
	if (!fork()) {
		pass_below(depth, out[0], in[1], rounds);
		_exit(0);
	}
	pass_below(depth, in[0], out[1], rounds);
	if (wait(NULL) < 0 || write(finish[1], "", 1) != 1 || pthread_join(thread, NULL))
		return 1;

	long spent = cpu_nanoseconds(RUSAGE_SELF) + cpu_nanoseconds(RUSAGE_CHILDREN) - before;
	printf("%ld %ld\n", spent / rounds, slept);
	return 0;
}
