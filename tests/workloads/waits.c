/* Waits, faults and system calls whose true amounts are known. The first argument picks one. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "spin.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	NS_PER_MS = 1000000
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * NS_PER_MS + time.tv_nsec;
}

/* A busy machine makes every wait longer, so each function says how long it was off its CPU. */
static long off_cpu(void)
{
	return now(CLOCK_MONOTONIC) - now(CLOCK_THREAD_CPUTIME_ID);
}

#define MEASURED(name, ...)                                                                        \
	static _Atomic long name##_waited, name##_took;                                            \
	static KEEP void name(void)                                                                \
	{                                                                                          \
		long start = now(CLOCK_MONOTONIC), off = off_cpu();                                \
		__VA_ARGS__;                                                                       \
		name##_waited += off_cpu() - off;                                                  \
		name##_took += now(CLOCK_MONOTONIC) - start;                                       \
	}
#define TELL(name) printf(#name " %ld %ld\n", name##_waited, name##_took)

static void burn(long milliseconds)
{
	for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
		for (int i = 0; i < 100000; i++)
			sink = i;
}

MEASURED(short_sleep, usleep(50 * 1000))
MEASURED(long_sleep, usleep(150 * 1000))
MEASURED(rival, burn(300))
MEASURED(take_lock, pthread_mutex_lock(&mutex))
MEASURED(hold_lock, usleep(500 * 1000))

static KEEP void compute(void)
{
	burn(400);
	sink = 0;
}

static void sleeps(int computes)
{
	for (int round = 0; round < 4; round++) {
		short_sleep();
		long_sleep();
		if (computes)
			compute();
	}
	TELL(short_sleep);
	TELL(long_sleep);
}

static void *contend(void *unused)
{
	pthread_setname_np(pthread_self(), "contender");
	take_lock();
	pthread_mutex_unlock(&mutex);
	return unused;
}

static void contention(void)
{
	pthread_t thread;

	pthread_mutex_lock(&mutex);
	pthread_create(&thread, NULL, contend, NULL);
	hold_lock();
	pthread_mutex_unlock(&mutex);
	pthread_join(thread, NULL);
	TELL(take_lock);
	TELL(hold_lock);
}

static void *start_rival(void *unused)
{
	rival();
	return unused;
}

static void rivals(void)
{
	pthread_t thread;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	pthread_create(&thread, NULL, start_rival, NULL);
	rival();
	pthread_join(thread, NULL);
	TELL(rival);
}

static KEEP void read_disk(const char *path)
{
	static char block[PAGE] __attribute__((aligned(PAGE)));
	int fd = open(path, O_RDONLY | O_DIRECT);

	/* Else the device's worker preempts the reader, who then never has to wait for the data. */
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }))
		exit(1);
	for (int i = 0; i < 200; i++)
		if (pread(fd, block, PAGE, 0) != PAGE)
			exit(1);
}

static KEEP void stuck(void)
{
	wait_at_gate();
	sink = 0;
}

static inline __attribute__((always_inline)) void touch(long pages)
{
	volatile char *memory = mmap(NULL, (size_t)pages * PAGE, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, (size_t)pages * PAGE, MADV_NOHUGEPAGE);
	for (long page = 0; page < pages; page++)
		memory[page * PAGE] = 1;
	munmap((void *)memory, (size_t)pages * PAGE);
	sink = 0;
}

static KEEP void touch_few(long pages)
{
	touch(pages);
}

static KEEP void touch_many(long pages)
{
	touch(pages);
}

static KEEP void few_breaks(void)
{
	for (int i = 0; i < 300; i++)
		sink = syscall(SYS_brk, 0);
}

static KEEP void many_breaks(void)
{
	for (int i = 0; i < 700; i++)
		sink = syscall(SYS_brk, 0);
}

static KEEP void allocate(void)
{
	void *volatile block = malloc(1000);

	free(block);
	sink = 0;
}

int main(int argc, char **argv)
{
	const char *job = argc > 1 ? argv[1] : "";

	/* So that no page of code or data is first touched by what is counted. */
	mlockall(MCL_CURRENT);
	stuck();
	if (!strcmp(job, "sleeps") || !strcmp(job, "mixed"))
		sleeps(!strcmp(job, "mixed"));
	if (!strcmp(job, "mutex"))
		contention();
	if (!strcmp(job, "rivals"))
		rivals();
	if (!strcmp(job, "disk"))
		read_disk(argv[2]);
	if (!strcmp(job, "pages")) {
		touch_few(1000);
		touch_many(3000);
	}
	if (!strcmp(job, "breaks")) {
		few_breaks();
		many_breaks();
	}
	while (!strcmp(job, "forever")) {
		touch_few(10);
		allocate();
		burn(5);
		short_sleep();
	}
	return 0;
}
