/*
 * Waits whose wakers are known. Each waker makes sure first that its thread is asleep, so every
 * round has exactly one wait. Usage: woken JOB [ROUNDS], with no end if that is 0.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "spin.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	POOL_SIZE = 4
};

static long rounds;
static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static atomic_long locked, served;
static atomic_bool has_ended;
static pid_t main_thread;
static _Atomic pid_t newest_in_pool;

#define EACH_ROUND for (long round = 1; !rounds || round <= rounds; round++)

static KEEP void nap(void)
{
	usleep(2000);
	sink++;
}

/* This file says "running" until the thread has really left its CPU. */
static void await_sleep(pid_t thread)
{
	char path[64], text[8] = "r";

	snprintf(path, sizeof(path), "/proc/%d/syscall", thread);
	while (text[0] == 'r') {
		nap();

		int file = open(path, O_RDONLY);
		if (read(file, text, sizeof(text)) <= 0)
			exit(1);
		close(file);
	}
}

static pthread_t start(void *(*body)(void *), const char *name)
{
	pthread_t thread;

	pthread_create(&thread, NULL, body, NULL);
	pthread_setname_np(thread, name);
	return thread;
}

static KEEP void compact(long round)
{
	pthread_mutex_lock(&table);
	locked = round;
	await_sleep(main_thread);
	pthread_mutex_unlock(&table);
	sink++;
}

static KEEP void *compactor(__attribute__((unused)) void *unused)
{
	prctl(PR_SET_NAME, "compactor");
	EACH_ROUND
	{
		compact(round);
		while (served < round)
			sched_yield();
	}
	return NULL;
}

static KEEP void lookup(void)
{
	pthread_mutex_lock(&table);
	pthread_mutex_unlock(&table);
	sink++;
}

static KEEP void contend(void)
{
	pthread_t thread = start(compactor, "compactor");

	EACH_ROUND
	{
		while (locked < round)
			sched_yield();
		lookup();
		served = round;
	}
	pthread_join(thread, NULL);
}

static KEEP void *await_work(__attribute__((unused)) void *unused)
{
	static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&queue);
	newest_in_pool = gettid();
	for (;;)
		pthread_cond_wait(&has_work, &queue);
	return NULL;
}

static void start_pool(void)
{
	for (int i = 0; i < POOL_SIZE; i++) {
		newest_in_pool = 0;
		start(await_work, "pool");
		while (!newest_in_pool)
			sched_yield();
		await_sleep(newest_in_pool);
	}
}

static KEEP void *hog(__attribute__((unused)) void *unused)
{
	while (!has_ended)
		sink++;
	return NULL;
}

/* Both threads have one CPU, so each timer interrupts the busy one. */
static KEEP void sleep_beside_hog(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);

	pthread_t thread = start(hog, "hog");
	EACH_ROUND
	nap();
	has_ended = true;
	pthread_join(thread, NULL);
}

#define CHANNEL(name)                                                                              \
	static KEEP void read_##name(int file)                                                     \
	{                                                                                          \
		char byte;                                                                         \
		sink += read(file, &byte, 1);                                                      \
	}                                                                                          \
	static KEEP void write_##name(int file)                                                    \
	{                                                                                          \
		await_sleep(main_thread);                                                          \
		sink += write(file, "x", 1);                                                       \
	}

CHANNEL(pipe)
CHANNEL(unix)
CHANNEL(tcp)

static void connect_on_loopback(int ends[2])
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	ends[1] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, &address, size) || listen(listener, 1) ||
	    getsockname(listener, &address, &size) || connect(ends[1], &address, size))
		exit(1);
	ends[0] = accept(listener, NULL, NULL);
}

/* The writer is there before the gate. Says its child's PID, which is the one to watch. */
static KEEP void converse(void)
{
	int pipes[2], sockets[2], tcp[2];

	if (pipe(pipes) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
		exit(1);
	connect_on_loopback(tcp);
	main_thread = fork();
	if (!main_thread) {
		EACH_ROUND
		{
			read_pipe(pipes[0]);
			read_unix(sockets[0]);
			read_tcp(tcp[0]);
		}
		pause();
	}
	prctl(PR_SET_NAME, "writer");
	printf("%d\n", main_thread);
	wait_at_gate();
	EACH_ROUND
	{
		write_pipe(pipes[1]);
		write_unix(sockets[1]);
		write_tcp(tcp[1]);
	}
	await_sleep(main_thread);
	wait_at_gate();
}

int main(int argc, char **argv)
{
	const char *job = argc > 1 ? argv[1] : "";

	rounds = argument_or(argc, argv, 2, 20);
	main_thread = getpid();
	if (!strcmp(job, "converse")) {
		converse();
	} else if (!strcmp(job, "timer")) {
		sleep_beside_hog();
	} else {
		if (!strcmp(job, "pool"))
			start_pool();
		wait_at_gate();
		contend();
		wait_at_gate();
	}
	return 0;
}
