/* What a log puts before each line: dmesg, /dev/kmsg, syslog, the journal, or a container's. */
#pragma once

#include <stddef.h>

enum {
	LONGEST_LOG_PREFIX = 160
};

/* How much of the line is such a prefix, with the one space after it. */
size_t log_prefix_length(const char *line);
