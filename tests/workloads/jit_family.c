/*
 * jit_family MILLISECONDS: makes code that is in no file, and says where, as the start of a line of
 * a perf map. After a gate it forks, and the child says its PID. That runs the code after each of
 * its gates, and then has a child of its own do the same.
 */
#include "jit.h"

#include <sys/wait.h>
#include <unistd.h>

KEEP static void grandchild(counter *code, long milliseconds)
{
	run_code(code, milliseconds);
}

KEEP static void child(counter *code, long milliseconds)
{
	run_code(code, milliseconds);
}

int main(int argc, char **argv)
{
	long milliseconds = argument_or(argc, argv, 1, 100);
	counter *code = make_code();

	wait_at_gate();
	if (fork())
		return wait(NULL) < 0;
	printf("%d\n", getpid());
	do {
		wait_at_gate();
		child(code, milliseconds);
		if (!fork()) {
			grandchild(code, milliseconds);
			return 0;
		}
		wait(NULL);
	} while (getenv("GATE"));
	return 0;
}
