/*
 * Requests of which a few are slow, each for one known reason: `slow_calls REASON MILLISECONDS`.
 * Between the gates come FAST_REQUESTS fast ones, and then SLOW_REQUESTS slow ones, whose number
 * is negative. For each slow one it prints the length in nanoseconds, and the milliseconds that
 * parse() and checksum() ran. A virtual machine's clock goes on while its host holds it back.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum {
	FAST_REQUESTS = 200,
	SLOW_REQUESTS = 3,
	RIVALS = 3,
	NAPS = 40,
	NESTED = 6
};

static long milliseconds, in_parse, in_checksum;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, taken, never;
static jmp_buf timeout;
static int to_backend[2];
static volatile int is_over;

static inline __attribute__((always_inline)) long burn(long length)
{
	long start = cpu_milliseconds(), spent;

	while ((spent = cpu_milliseconds() - start) < length)
		for (volatile int i = 0; i < 100000; i++)
			;
	return spent;
}

KEEP void compact(void)
{
	pthread_mutex_lock(&table_lock);
	sem_post(&taken);
	poll(NULL, 0, (int)milliseconds);
	pthread_mutex_unlock(&table_lock);
	__asm__ volatile("");
}

static void *compactor(void *unused)
{
	pthread_setname_np(pthread_self(), "compactor");
	while (!sem_wait(&wanted))
		compact();
	return unused;
}

KEEP void lookup(void)
{
	pthread_mutex_lock(&table_lock);
	pthread_mutex_unlock(&table_lock);
	__asm__ volatile("");
}

KEEP void checksum(void)
{
	in_checksum = burn(milliseconds * 3 / 4);
}

KEEP void parse(void)
{
	in_parse = burn(milliseconds / 4);
}

KEEP void compute(void)
{
	parse();
	checksum();
	__asm__ volatile("");
}

static void *rival(void *unused)
{
	while (!is_over)
		;
	return unused;
}

KEEP void back_off(void)
{
	poll(NULL, 0, (int)milliseconds);
	__asm__ volatile("");
}

KEEP void send_reply(void)
{
	if (write(to_backend[1], "r", 1) != 1)
		_exit(1);
}

KEEP void ask_backend(void)
{
	char byte;

	if (write(to_backend[0], "q", 1) != 1 || read(to_backend[0], &byte, 1) != 1)
		_exit(1);
}

static void start_backend(void)
{
	char byte;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, to_backend) || fork())
		return;
	close(to_backend[0]);
	pthread_setname_np(pthread_self(), "backend");
	while (read(to_backend[1], &byte, 1) == 1) {
		back_off();
		send_reply();
	}
	_exit(0);
}

KEEP void give_up(void)
{
	back_off();
	longjmp(timeout, 1);
}

KEEP void hang(void)
{
	puts("hanging");
	fflush(stdout);
	while (sem_wait(&never))
		;
}

static void release(int signal)
{
	(void)signal;
	sem_post(&never);
}

KEEP void nap_at_depth(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		nap_at_depth(depth - 1);
	else
		poll(NULL, 0, (int)milliseconds / NAPS);
	__asm__ volatile("");
}

/* More stacks than a call's record holds at once. */
KEEP void scatter(void)
{
	for (int depth = 0; depth < NAPS; depth++)
		nap_at_depth(depth);
}

KEEP void mix(void)
{
	compute();
	back_off();
	__asm__ volatile("");
}

long handle(long request);

/* Each level is a call of the probed function. */
KEEP void nest(void)
{
	static int depth;

	if (++depth < NESTED)
		handle(-depth);
	else
		back_off();
	depth--;
}

static const struct {
	const char *name;
	void (*run)(void);
} REASONS[] = {
	{ "lock", lookup },    { "cpu", compute },	   { "crowded", compute },
	{ "timer", back_off }, { "backend", ask_backend }, { "longjmp", give_up },
	{ "hang", hang },      { "scatter", scatter },	   { "mix", mix },
	{ "nest", nest },
};

static void (*slow_part)(void);

KEEP long handle(long request)
{
	if (request < 0)
		slow_part();
	__asm__ volatile("" : "+r"(request));
	return 2 * request;
}

static void start_rivals(void)
{
	cpu_set_t one;
	pthread_t thread;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (int i = 0; i < RIVALS; i++)
		pthread_create(&thread, NULL, rival, NULL);
}

KEEP void serve_slow_request(long request)
{
	if (slow_part == lookup) {
		sem_post(&wanted);
		sem_wait(&taken);
	}

	long start = clock_nanoseconds();
	if (!setjmp(timeout))
		handle(request);
	printf("%ld %ld %ld\n", clock_nanoseconds() - start, in_parse, in_checksum);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (size_t i = 0; argc > 1 && i < sizeof(REASONS) / sizeof(*REASONS); i++)
		if (!strcmp(argv[1], REASONS[i].name))
			slow_part = REASONS[i].run;
	if (!slow_part)
		return 2;
	milliseconds = argument_or(argc, argv, 2, 200);
	sem_init(&wanted, 0, 0);
	sem_init(&taken, 0, 0);
	sem_init(&never, 0, 0);
	signal(SIGUSR1, release);
	if (slow_part == ask_backend)
		start_backend();
	if (slow_part == lookup)
		pthread_create(&thread, NULL, compactor, NULL);
	wait_at_gate();
	for (long request = 0; request < FAST_REQUESTS; request++)
		handle(request);
	if (!strcmp(argv[1], "crowded"))
		start_rivals();
	for (long request = 1; request <= (slow_part == hang ? 1 : SLOW_REQUESTS); request++)
		serve_slow_request(-request);
	is_over = 1;
	wait_at_gate();
	return 0;
}
