/*
 * throng threads|forks|vforks|execs COUNT [MICROSECONDS [BUSY]]: at each gate, starts so many tasks
 * that each spin for so long, or only the first BUSY of the processes. The threads all live at
 * once; the processes follow one another.
 */
#include "spin.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t barrier;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static long microseconds;

KEEP static void toil(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	do {
		for (unsigned long i = 0; i < 10000; i++)
			sink += i;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 <
		 microseconds);
}

static void *run_thread(void *unused)
{
	pthread_barrier_wait(&barrier);
	/* One at a time, so that the rest of the machine is not starved. */
	pthread_mutex_lock(&turn);
	toil();
	pthread_mutex_unlock(&turn);
	return unused;
}

static int run_threads(long count)
{
	pthread_t *threads = calloc((size_t)count, sizeof(*threads));
	pthread_attr_t attributes;

	pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)256 * 1024);
	for (long i = 0; i < count; i++)
		if (!threads || pthread_create(&threads[i], &attributes, run_thread, NULL))
			exit(1);
	wait_at_gate();
	pthread_barrier_wait(&barrier);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return 0;
}

/* A child that shares our memory costs a fraction of one that copies it. */
KEEP static void start_vfork(void)
{
	if (!vfork()) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		toil(); /* NOLINT(clang-analyzer-unix.Vfork) */
		_exit(0);
	}
}

static int run_forks(long count, long busy, int shares_memory)
{
	long length = microseconds;
	const char *is_gated;

	do {
		wait_at_gate();
		is_gated = getenv("GATE");
		for (long i = 0; i < count; i++) {
			microseconds = i < busy ? length : 0;
			if (shares_memory) {
				start_vfork();
			} else if (!fork()) {
				toil();
				_exit(0);
			}
			if (wait(NULL) < 0)
				return 1;
		}
	} while (is_gated);
	return 0;
}

int main(int argc, char **argv)
{
	long count = argument_or(argc, argv, 2, 1);
	char left[24];

	microseconds = argument_or(argc, argv, 3, 0);
	if (argc < 3)
		return 2;
	if (!strcmp(argv[1], "threads"))
		return run_threads(count);
	if (strstr(argv[1], "forks"))
		return run_forks(count, argument_or(argc, argv, 4, count), argv[1][0] == 'v');
	toil();
	snprintf(left, sizeof(left), "%ld", count - 1);
	argv[2] = left;
	return count > 1 && execv(argv[0], argv);
}
