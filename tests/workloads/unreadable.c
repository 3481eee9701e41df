/* Preloaded: no other process's memory can be read. With STUCK, a read never returns. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <sys/types.h>
#include <unistd.h>

ssize_t process_vm_readv(void);

ssize_t process_vm_readv(void)
{
#ifdef STUCK
	for (;;)
		pause();
#endif
	errno = EPERM;
	return -1;
}
