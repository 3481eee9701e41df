/*
 * Preloaded into functop. For a tenth of a second from the first try, it cannot read what holds the
 * text in UNREADABLE, as if a collector were moving that.
 */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "workload.h"

ssize_t process_vm_readv(pid_t pid, const struct iovec *ours, unsigned long our_count,
			 const struct iovec *theirs, unsigned long their_count, unsigned long flags)
{
	static long until;
	const char *text = getenv("UNREADABLE");
	ssize_t got =
		syscall(SYS_process_vm_readv, pid, ours, our_count, theirs, their_count, flags);

	if (got <= 0 || !text || !memmem(ours->iov_base, (size_t)got, text, strlen(text)))
		return got;
	if (!until) {
		until = clock_nanoseconds() + 100L * 1000 * 1000;
		write(STDERR_FILENO, "unreadable\n", strlen("unreadable\n"));
	}
	if (clock_nanoseconds() >= until)
		return got;
	errno = EFAULT;
	return -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
