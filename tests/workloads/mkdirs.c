/* mkdirs N: calls mkdir exactly N times, in the current folder, and leaves nothing. */
#include <sys/stat.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char **argv)
{
	for (long left = argument_or(argc, argv, 1, 1); left > 0; left--)
		if (mkdir("made", 0700) || rmdir("made"))
			return 1;
	return 0;
}
