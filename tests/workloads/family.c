/* family MILLISECONDS: the main thread, a later thread and a later child each spin that long. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static long milliseconds;

#define SPINNER(name)                                                                              \
	KEEP void *name(void *result)                                                              \
	{                                                                                          \
		for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)      \
			for (volatile long i = 0; i < 1000000; i++)                                \
				continue;                                                          \
		return result;                                                                     \
	}

SPINNER(in_main)
SPINNER(in_thread)
SPINNER(in_child)

int main(int argc, char **argv)
{
	pthread_t thread;

	milliseconds = argument_or(argc, argv, 1, 500);
	in_main(NULL);
	if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL))
		return 1;
	if (!fork())
		return in_child(NULL) != NULL;
	return wait(NULL) < 0;
}
