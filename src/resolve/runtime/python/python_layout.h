/* Where each version of CPython keeps the fields that a walk of its frames reads. */
#pragma once

#include "base/cursor.h"
#include "bpf/shared_python.h"

enum {
	OLDEST_PYTHON = 9, /* the numbers after "3." */
	NEWEST_PYTHON = 14,
	PYTHON_DEBUG_OFFSETS_SIZE = 1024, /* at least all that is used of them */
};

/*
 * `runtime` is the start of _PyRuntime, as it is in the file. False for a version that is not
 * known, or offsets that make no sense.
 */
bool python_layout_find(unsigned minor, struct cursor runtime, struct python_layout *layout);
