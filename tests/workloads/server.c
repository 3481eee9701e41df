/*
 * server: a master that only waits, with WORKERS children and one grandchild, which are there
 * before it says "ready". The first worker spins in serve; each has a command line of its own,
 * which it changes on SIGUSR1.
 */
#include "spin.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
	WORKERS = 2
};

static char *title;
static size_t room;

static void set_title(const char *text)
{
	memset(title, 0, room);
	strncpy(title, text, room);
}

static void rename_worker(int signal)
{
	(void)signal;
	set_title("server: \033[2Jdone");
}

static KEEP void serve(void)
{
	for (;;)
		spin(100);
}

int main(int argc, char **argv)
{
	int born[2];
	char byte = 0;

	title = argv[0];
	room = strlen(argv[argc - 1]) + (size_t)(argv[argc - 1] - argv[0]);
	signal(SIGUSR1, rename_worker);
	if (pipe(born))
		return 1;
	for (int worker = 0; worker < WORKERS; worker++) {
		if (fork())
			continue;
		set_title(worker ? "server: idle worker" : "server: busy worker");
		if (worker)
			fork();
		if (write(born[1], &byte, 1) == 1 && !worker)
			serve();
		for (;;)
			pause();
	}
	for (int child = 0; child <= WORKERS; child++)
		if (read(born[0], &byte, 1) != 1)
			return 1;
	wait_at_gate();
	return 0;
}
