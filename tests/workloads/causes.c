/* causes: one thread waits for good on each of a lock, a timer, a pipe and a child, two on sockets.
 */
#include "spin.h"

#include <pthread.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static KEEP void *on_a_mutex(void *none)
{
	sink += (unsigned long)pthread_mutex_lock(&held);
	return none;
}

static KEEP void *on_a_timer(void *none)
{
	sink += sleep(1000000);
	return none;
}

static KEEP void *on_a_socket(void *none)
{
	int ends[2];
	char byte;

	if (!socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		sink += (unsigned long)read(ends[0], &byte, 1);
	return none;
}

static KEEP void *on_a_pipe(void *none)
{
	int ends[2];
	char byte;

	if (!pipe(ends))
		sink += (unsigned long)read(ends[0], &byte, 1);
	return none;
}

static KEEP void *on_a_child(void *none)
{
	sink += (unsigned long)wait(NULL);
	return none;
}

int main(void)
{
	void *(*const waits[])(void *) = { on_a_mutex,	on_a_timer, on_a_socket,
					   on_a_socket, on_a_pipe,  on_a_child };
	pthread_t thread;

	if (!fork())
		return pause();
	pthread_mutex_lock(&held);
	wait_at_gate();
	for (size_t i = 0; i < sizeof(waits) / sizeof(*waits); i++)
		pthread_create(&thread, NULL, waits[i], NULL);
	wait_at_gate();
	return 0;
}
