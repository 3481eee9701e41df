/* Keeps and frees known numbers of bytes. Usage: leaky JOB [NUMBERS] */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "spin.h"

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	TIMES = 10,
	LEAK = 100,
	SESSIONS = 1000,
	MILLISECOND = 1000000
};

static void *volatile kept;
static void *volatile blocks[TIMES];
static long *sessions[SESSIONS];
static volatile size_t too_much = (size_t)1 << 62;
static void *volatile nothing;

#define SITE(name, ...)                                                                            \
	static KEEP void *name(__attribute__((unused)) void *old)                                  \
	{                                                                                          \
		kept = (__VA_ARGS__);                                                              \
		return kept;                                                                       \
	}

SITE(remember, malloc(LEAK))
SITE(read_body, malloc(65536))
SITE(make_reply, calloc(16, 1024))
SITE(extend_reply, realloc(old, 300000))

static KEEP void serve(void)
{
	void *body = read_body(NULL), *reply = make_reply(NULL);

	remember(NULL);
	free(extend_reply(reply));
	free(body);
}

SITE(open_session, malloc(16 + (size_t)random() % 4000))

/* Its life is a whole number of the budget's windows, so its free may never fall in a slice. */
static KEEP void renew_session(long tick)
{
	free(sessions[tick % SESSIONS]);
	sessions[tick % SESSIONS] = open_session(NULL);
	*sessions[tick % SESSIONS] = tick;
}

/* Each reply waits in a queue while the next ones are made, so that some are always held. */
static KEEP void serve_in_turn(long request)
{
	free(blocks[request % TIMES]);
	blocks[request % TIMES] = read_body(NULL);
	remember(NULL);
}

/* At a rate that no probe can change. With no end if `milliseconds` is 0. */
static KEEP void serve_steadily(long milliseconds, long each, long idle_frees)
{
	/* If it is real-time, it goes first. Ticks that waited for the profiler would bunch up. */
	sched_setparam(0, &(struct sched_param){ .sched_priority = 2 });

	long start = clock_nanoseconds(), served = 0;

	for (long tick = 0; !milliseconds || tick < milliseconds; tick++) {
		long due = start + tick * MILLISECOND;

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ due / 1000000000, due % 1000000000 }, NULL);
		for (long i = 0; i < each; i++)
			serve_in_turn(served++);
		if (idle_frees)
			renew_session(tick);
		for (long i = 0; i < idle_frees; i++)
			free(nothing); /* NOLINT(clang-analyzer-unix.Malloc) */
	}
	for (int i = 0; i < TIMES; i++)
		free(blocks[i]);
	for (int i = 0; idle_frees && i < SESSIONS; i++)
		free(sessions[i]);
}

SITE(replaced, malloc(1000))
SITE(grown, realloc(old, 200000))
SITE(shrunk, realloc(old, 30))
SITE(outlasts_failure, malloc(700))
SITE(fails_to_grow, realloc(old, too_much))
SITE(overflows, reallocarray(old, too_much, 8))
SITE(fails, malloc(too_much))
SITE(emptied, realloc(old, 0)) /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
SITE(from_nothing, realloc(old, 110))
SITE(as_array, reallocarray(old, 12, 10))
SITE(zeroed, calloc(13, 10))
SITE(by_posix_memalign, posix_memalign(&old, 64, 140) ? NULL : old)
SITE(misaligned, posix_memalign(&old, 3, 140) ? NULL : old)
SITE(by_aligned_alloc, aligned_alloc(64, 192))
SITE(by_memalign, memalign(64, 150))
SITE(by_valloc, valloc(160))
SITE(copied, strdup("sixteen letters."))
SITE(handed_over, malloc(5000))
SITE(in_ended_thread, malloc(170))
SITE(from_before, malloc(9000))
SITE(regrown, realloc(old, 9500))

static void *free_blocks(__attribute__((unused)) void *unused)
{
	for (int i = 0; i < TIMES; i++) {
		free(blocks[i]);
		in_ended_thread(NULL);
	}
	return NULL;
}

static KEEP void every_way(void)
{
	void *early[2 * TIMES];
	pthread_t thread;

	for (int i = 0; i < 2 * TIMES; i++)
		early[i] = from_before(NULL);
	wait_at_gate();
	for (int i = 0; i < TIMES; i++) {
		free(early[i]);
		regrown(early[TIMES + i]);
		grown(replaced(NULL));
		shrunk(replaced(NULL));
		emptied(replaced(NULL));
		as_array(replaced(NULL));
		fails_to_grow(outlasts_failure(NULL));
		overflows(outlasts_failure(NULL));

		void *survivor = replaced(NULL);
		fails_to_grow(survivor);
		free(survivor);
		fails(NULL);
		misaligned(survivor);

		void *(*const sites[])(void *) = {
			from_nothing, zeroed, by_posix_memalign, by_aligned_alloc, by_memalign,
			by_valloc,    copied
		};
		for (size_t j = 0; j < sizeof(sites) / sizeof(*sites); j++) {
			free(sites[j](NULL));
			sites[j](NULL);
		}
		blocks[i] = handed_over(NULL);
	}
	pthread_create(&thread, NULL, free_blocks, NULL);
	pthread_join(thread, NULL);
}

SITE(in_parent, malloc(1100))
SITE(in_ended_child, malloc(1200))
SITE(before_exec, malloc(1300))

static KEEP void allocate_until_closed(int file, void *(*site)(void *))
{
	do
		site(NULL);
	while (!poll(&(struct pollfd){ file, POLLIN }, 1, 10));
}

/* Children allocate until the second gate. Each frees its own copy of the parent's block. */
static KEEP void family(char *program)
{
	int ends[2];

	wait_at_gate();

	void *block = in_parent(NULL);
	if (pipe(ends))
		exit(1);
	for (int execs = 0; execs < 2; execs++) {
		if (fork())
			continue;
		close(ends[1]);
		allocate_until_closed(ends[0], execs ? before_exec : in_ended_child);
		free(block);
		if (execs)
			execl(program, program, "pause", NULL);
		_exit(0);
	}
	wait_at_gate();
	close(ends[1]);
	wait(NULL);
	wait_at_gate();
}

int main(int argc, char **argv)
{
	const char *job = argc > 1 ? argv[1] : "";
	long count = argument_or(argc, argv, 2, 1000);

	if (!strcmp(job, "every-way")) {
		every_way();
	} else if (!strcmp(job, "family")) {
		family(argv[0]);
	} else if (!strcmp(job, "pause")) {
		pause();
	} else if (!strcmp(job, "steady")) {
		serve_steadily(count, argument_or(argc, argv, 3, 1), argument_or(argc, argv, 4, 0));
	} else if (!strcmp(job, "hoard")) {
		while (count--)
			remember(NULL);
	} else {
		do {
			wait_at_gate();
			for (long i = 0; i < count; i++)
				serve();
		} while (!strcmp(job, "rounds"));
	}
	return 0;
}
