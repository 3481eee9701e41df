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
	bool is_confidential = level ? strstr(level, "[confidentiality]") != NULL
				     : file_boot_options_have("lockdown=confidentiality");

	free(level);
	errno = cause;
	return is_confidential;
}
