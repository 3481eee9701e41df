/* prefork WORKERS MILLISECONDS: keeps so many children, each of which allocates and lasts so long.
 */
#include "workload.h"

#include <sys/wait.h>
#include <unistd.h>

KEEP void serve(void)
{
	void *volatile block = malloc(1);

	free(block);
}

int main(int argc, char **argv)
{
	long workers = argument_or(argc, argv, 1, 1), lifetime = argument_or(argc, argv, 2, 0);

	for (long alive = 1;; alive++) {
		if (!fork()) {
			serve();
			usleep((useconds_t)lifetime * 1000);
			serve();
			_exit(0);
		}
		if (alive == workers && wait(NULL) > 0)
			alive--;
	}
}
