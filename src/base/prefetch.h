#pragma once

#include <stddef.h>

enum {
	CACHE_LINE = 64,
	MOST_PREFETCHED = 2048, /* the processor sees the rest coming */
};

/* Starts to bring in memory that is cold and will soon be read. Any address will do. */
static inline void prefetch(const void *memory, size_t size)
{
	for (size_t done = 0; done < size && done < MOST_PREFETCHED; done += CACHE_LINE)
		__builtin_prefetch((const char *)memory + done);
}
