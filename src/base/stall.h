/*
 * Frees a thread that is stuck writing to standard output, when nobody reads it. The descriptor is
 * shared with other processes, so it cannot be made non-blocking.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct stall_watch {
	int fds[2]; /* either may be -1 */
	uint64_t deadline;
};

/*
 * Once the calling thread has been busy for a second, and one of the descriptors is readable or
 * the deadline has passed, all further output is thrown away. One thread at a time may do this.
 */
void stall_watch_begin(struct stall_watch watch);
/* Puts standard output back. Returns whether any output may have been lost. */
bool stall_watch_end(void);
