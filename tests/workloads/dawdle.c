/* Preloaded into functop: holds its model thread up whenever that hands a job to another thread. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	DELAY_MICROSECONDS = 20000
};

static int signal_late(pthread_cond_t *condition)
{
	int (*real)(pthread_cond_t *) = dlsym(RTLD_NEXT, "pthread_cond_signal");
	char thread[16] = "";

	prctl(PR_GET_NAME, thread);
	if (!strcmp(thread, "model"))
		usleep(DELAY_MICROSECONDS);
	return real(condition);
}

extern __typeof__(signal_late) pthread_cond_signal __attribute__((alias("signal_late")));
