/* Allocation that cannot fail: out of memory ends the program, by way of base/fatal.h. */
#pragma once

#include "base/attributes.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xgrow(void *items, size_t *capacity, size_t needed, size_t item_size);
NEVER_NULL void *xmemdup(const void *memory, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list arguments);

/* In a function like printf: the text that its arguments make. The caller frees it. */
#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list rest_;                                                                     \
		va_start(rest_, format);                                                           \
		char *text_ = xvasprintf(format, rest_);                                           \
		va_end(rest_);                                                                     \
		text_;                                                                             \
	})
