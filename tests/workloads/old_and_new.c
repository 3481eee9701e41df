/*
 * old_and_new MILLISECONDS [exit]: one thread is there before the gate and one starts after it.
 * Both spin for as long, while the main thread sleeps or has exited.
 */
#include "spin.h"

#include <pthread.h>
#include <sys/prctl.h>

static long duration;

KEEP static void *new_work(void *unused)
{
	prctl(PR_SET_NAME, "new");
	spin(duration);
	return unused;
}

KEEP static void *old_work(void *unused)
{
	pthread_t thread;

	prctl(PR_SET_NAME, "old");
	wait_at_gate();
	if (pthread_create(&thread, NULL, new_work, NULL))
		exit(1);
	spin(duration);
	pthread_join(thread, NULL);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	duration = argument_or(argc, argv, 1, 200);
	if (pthread_create(&thread, NULL, old_work, NULL))
		return 1;
	if (argc > 2)
		pthread_exit(NULL);
	return pthread_join(thread, NULL);
}
