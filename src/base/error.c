#include "base/error.h"

#include <stdio.h>

void error_format(struct error *error, bool bad_request, const char *format, ...)
{
	/* Through a copy, so that the old message can be an argument. */
	struct error next = { .bad_request = bad_request };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(next.message, sizeof(next.message), format, arguments);
	va_end(arguments);
	*error = next;
}
