/*
 * A library that gets no memory returns as if its input were damaged or empty, which would end in
 * missing names and false blame. So these stand in front of malloc for the whole process.
 */
#include "base/fatal.h"

#include <dlfcn.h>
#include <stdlib.h>

/* A sanitizer has its own in front. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(SANITIZED)

/* A damaged file can make a library ask for any size, and the library copes with a refusal. */
#define LARGEST_HONEST_REQUEST ((size_t)1 << 30)

#ifdef STATIC_BINARY
/* The linker's --wrap gives these names. */
#define FRONT(name) __wrap_##name
#define BEHIND(name) __real_##name
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(malloc) __wrap_malloc, __real_malloc;
__typeof__(calloc) __wrap_calloc, __real_calloc;
__typeof__(realloc) __wrap_realloc, __real_realloc;
/* NOLINTEND(bugprone-reserved-identifier) */
#else
#define FRONT(name) name
#define BEHIND(name)                                                                               \
	({                                                                                         \
		static void *_Atomic next;                                                         \
		(__typeof__(name) *)find_next(&next, #name);                                       \
	})

/* It may be a preloaded allocator. An old dlsym() allocates, but can do without. */
static void *find_next(void *_Atomic *next, const char *name)
{
	static _Thread_local volatile bool is_searching;

	if (!*next && !is_searching) {
		is_searching = true;
		*next = dlsym(RTLD_NEXT, name);
		is_searching = false;
	}
	return *next;
}
#endif

static void *checked(void *memory, size_t count, size_t size)
{
	if (!memory && count && size && size <= LARGEST_HONEST_REQUEST / count)
		fatal_out_of_memory();
	return memory;
}

void *FRONT(malloc)(size_t size)
{
	__typeof__(malloc) *behind = BEHIND(malloc);

	return behind ? checked(behind(size), 1, size) : NULL;
}

void *FRONT(calloc)(size_t nmemb, size_t size)
{
	__typeof__(calloc) *behind = BEHIND(calloc);

	return behind ? checked(behind(nmemb, size), nmemb, size) : NULL;
}

void *FRONT(realloc)(void *ptr, size_t size)
{
	__typeof__(realloc) *behind = BEHIND(realloc);

	return behind ? checked(behind(ptr, size), 1, size) : NULL;
}

#endif
