/*
 * syscalls [ORDER...]: makes a known number of system calls. Without arguments it takes an order
 * from each line of its input. It answers each with the number of calls that it has made.
 *
 * An order is "VERB TIMES [SIZE]". Instead of a number, TIMES may be "paced", "flood" or "steady":
 * go on until there is more input, with pauses, without them, or 200 times a second by the clock.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

typedef bool verb(long size);

static bool make_folder(long size)
{
	char name[32];

	snprintf(name, sizeof(name), "made-%d-%ld", getpid(), size);
	return !mkdir(name, 0700) && !rmdir(name);
}

static void *make_folder_in_thread(void *made)
{
	*(bool *)made = make_folder(0);
	return NULL;
}

static bool in_thread(long size)
{
	pthread_t thread;
	bool made = false;

	(void)size;
	return !pthread_create(&thread, NULL, make_folder_in_thread, &made) &&
	       !pthread_join(thread, NULL) && made;
}

static bool in_child(long size)
{
	pid_t child = fork();
	int status = 1;

	if (!child)
		_exit(!make_folder(size));
	return waitpid(child, &status, 0) == child && !status;
}

static struct timespec from_milliseconds(long milliseconds)
{
	return (struct timespec){ milliseconds / 1000, milliseconds % 1000 * 1000000 };
}

static bool sleep_for(long milliseconds)
{
	struct timespec length = from_milliseconds(milliseconds);

	return !clock_nanosleep(CLOCK_MONOTONIC, 0, &length, NULL);
}

static bool move_to(long cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	return !sched_setaffinity(0, sizeof(cpus), &cpus);
}

/* The call begins on one CPU and ends on another. */
static bool migrate(long size)
{
	int other = !sched_getcpu();

	(void)size;
	return move_to(other) && sched_getcpu() == other;
}

/* With readv, which nothing else in this program uses. */
static bool read_and_close(int fd, long size)
{
	struct iovec buffer = { malloc((size_t)size), (size_t)size };
	bool complete = readv(fd, &buffer, 1) == size;

	free(buffer.iov_base);
	return !close(fd) && complete;
}

static bool read_zeros(long size)
{
	return read_and_close(open("/dev/zero", O_RDONLY | O_CLOEXEC), size);
}

static bool read_timer(long milliseconds)
{
	struct itimerspec once = { .it_value = from_milliseconds(milliseconds) };
	int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);

	return !timerfd_settime(timer, 0, &once, NULL) && read_and_close(timer, sizeof(long));
}

static bool ask_parent(long size)
{
	(void)size;
	return getppid() >= 0;
}

static bool open_then_sleep(long milliseconds)
{
	return !close(open("/etc/passwd", O_RDONLY | O_CLOEXEC)) && sleep_for(milliseconds);
}

/* Everyday calls, which share locks and file helpers with most others. */
static bool call_mixed(long size)
{
	static int ends[2];
	struct stat status;
	char byte = 0;

	return (ends[1] || !pipe(ends)) && ask_parent(size) && !fstat(ends[0], &status) &&
	       write(ends[1], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1;
}

/* To 10.0.SUBNET.1. */
static bool send_datagram(long subnet)
{
	struct sockaddr_in to = { AF_INET,
				  htons(9),
				  { htonl(0x0a000001 | (uint32_t)subnet << 8) } };
	int sender = socket(AF_INET, SOCK_DGRAM, 0);

	return sendto(sender, "", 1, 0, (struct sockaddr *)&to, sizeof(to)) == 1 && !close(sender);
}

static verb *find_verb(const char *name)
{
	static const struct {
		const char *name;
		verb *call;
	} verbs[] = {
		{ "mkdir", make_folder },    { "thread", in_thread }, { "child", in_child },
		{ "sleep", sleep_for },	     { "move", move_to },     { "migrate", migrate },
		{ "zeros", read_zeros },     { "timer", read_timer }, { "getppid", ask_parent },
		{ "open", open_then_sleep }, { "mixed", call_mixed }, { "send", send_datagram },
	};

	for (size_t i = 0; i < sizeof(verbs) / sizeof(*verbs); i++)
		if (name && !strcmp(name, verbs[i].name))
			return verbs[i].call;
	return NULL;
}

/* It makes up for any delay, so that tracing does not change its rate. */
static void keep_time(long done)
{
	static long start;

	if (!done)
		start = clock_nanoseconds();

	struct timespec due = from_milliseconds(start / 1000000 + 5 * done);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

static bool goes_on(const char *times, long done)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };

	if (!strcmp(times, "paced"))
		return !poll(&input, 1, 2);
	if (!strcmp(times, "steady"))
		keep_time(done);
	if (!strcmp(times, "flood") || !strcmp(times, "steady"))
		return !poll(&input, 1, 0);
	return done < strtol(times, NULL, 10);
}

static bool obey(char *order)
{
	verb *call = find_verb(strsep(&order, " "));
	const char *times = strsep(&order, " \n");
	long size = order ? strtol(order, NULL, 10) : 0, done = 0;

	if (!call || !times)
		return false;
	for (; goes_on(times, done); done++)
		if (!call(size))
			return false;
	return printf("%ld\n", done) > 0 && !fflush(stdout);
}

int main(int argc, char **argv)
{
	char line[80];

	for (int i = 1; i < argc; i++)
		if (!obey(argv[i]))
			return 1;
	/* So that poll() sees every line that has not been obeyed yet. */
	setvbuf(stdin, NULL, _IONBF, 0);
	while (argc == 1 && fgets(line, sizeof(line), stdin))
		if (!obey(line))
			return 1;
	return 0;
}
