#include "linux/lockdown.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool lockdown_is_confidential(void)
{
	int cause = errno;
	char *level = file_read(AT_FDCWD, "/sys/kernel/security/lockdown");
	/* A container has no securityfs. */
	char *text = level ?: file_read(AT_FDCWD, "/proc/cmdline");
	bool is_confidential =
		text && strstr(text, level ? "[confidentiality]" : "lockdown=confidentiality");

	free(text);
	errno = cause;
	return is_confidential;
}
