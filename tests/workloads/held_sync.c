/* Preloaded into functop, as a disk that is stuck for as long as the file DISK_IS_STUCK is there.
 */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int fd)
{
	const char *flag = getenv("DISK_IS_STUCK");

	while (flag && !access(flag, F_OK))
		usleep(10000);
	return (int)syscall(SYS_fsync, fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
