/* Downloads debug files from the servers in DEBUGINFOD_URLS. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

/* Shared between the downloading thread and the one that watches it. */
struct download_progress {
	_Atomic uint64_t bytes, total; /* the total is 0 while unknown */
	atomic_bool cancelled;
};

bool debuginfod_is_wanted(void);
/* Whether its library can be loaded. */
bool debuginfod_check(struct error *error);
/* Blocks. Returns a descriptor, or -1; the message is empty if the servers just lack the file. */
int debuginfod_fetch(const char *build_id, struct download_progress *progress, struct error *error);
