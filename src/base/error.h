/* A failure on its way up to the user: one line that names the cause and, if any, the fix. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>

struct error {
	char message[640];
	/* The request names something that does not exist, as opposed to a limit of the machine. */
	bool bad_request;
};

PRINTF_LIKE(3, 4) void error_format(struct error *error, bool bad_request, const char *format, ...);

/* Both are false, so that a function can `return error_set(...)`. */
#define error_set(error, ...) (error_format(error, false, __VA_ARGS__), error_result())
#define error_reject(error, ...) (error_format(error, true, __VA_ARGS__), error_result())

static inline bool error_result(void)
{
	return false;
}
