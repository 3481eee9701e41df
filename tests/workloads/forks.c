/* forks [MILLISECONDS]: forks far more often than it is sampled, on one CPU with its children. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "workload.h"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET((size_t)sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	for (long end = cpu_milliseconds() + argument_or(argc, argv, 1, 500);
	     cpu_milliseconds() < end;) {
		if (!fork())
			_exit(0);
		wait(NULL);
	}
	return 0;
}
