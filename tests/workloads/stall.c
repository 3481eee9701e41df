/*
 * Preloaded into functop: holds its model thread as it first opens the file that STALL_AT names.
 * It makes ./stalled, and goes on when that has been removed.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void stall_at(const char *path)
{
	static bool has_stalled;
	const char *awaited = getenv("STALL_AT");
	char thread[16] = "";

	prctl(PR_GET_NAME, thread);
	if (strcmp(thread, "model") != 0 || !awaited || strcmp(path, awaited) != 0 || has_stalled)
		return;
	has_stalled = true;
	close(creat("stalled", 0600));
	while (!access("stalled", F_OK))
		usleep(1000);
}

static int open_after_stall(int directory, const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);
	mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	stall_at(path);
	return (int)syscall(SYS_openat, directory, path, flags, mode);
}

/* Which of these a call becomes depends on how functop was built. */
extern __typeof__(open_after_stall) openat __attribute__((alias("open_after_stall")));
extern __typeof__(open_after_stall) openat64 __attribute__((alias("open_after_stall")));
