/* The kernel's pressure stall information: for how long tasks could not go on, and for want of
 * what. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum pressure_resource {
	PRESSURE_CPU,
	PRESSURE_IO,
	PRESSURE_MEMORY,
	PRESSURE_RESOURCE_COUNT
};

/* As the kernel's files have them. */
extern const char *const pressure_names[PRESSURE_RESOURCE_COUNT];

/* Whether the cgroup in this folder has figures of its own, as those of version 1 do not. */
bool pressure_is_in_cgroup(const char *cgroup, enum pressure_resource resource);
/* The nanoseconds so far in which some task was stalled. `cgroup` is NULL for the whole machine. */
bool pressure_read(const char *cgroup, enum pressure_resource resource, uint64_t *stalled,
		   struct error *error);
