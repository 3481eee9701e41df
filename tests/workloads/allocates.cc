// Calls each allocator from a function of its own, with sizes that tell them apart.
#include "spin.h"

#include <cstring>
#include <initializer_list>
#include <malloc.h>
#include <new>

static void *volatile kept;
static void *volatile nothing;
static volatile size_t too_much = ~size_t{ 0 } / 2;

#define SITE(name, allocation, release)                                                            \
	extern "C" KEEP void name(long calls)                                                      \
	{                                                                                          \
		for (long i = 0; i < calls; i++) {                                                 \
			allocation;                                                                \
			release;                                                                   \
		}                                                                                  \
	}

constexpr std::align_val_t line{ 64 };

SITE(small_site, kept = malloc(100), free(kept))
SITE(large_site, kept = malloc(900), free(kept))
SITE(by_calloc, kept = calloc(7, 30), free(kept))
// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): `nothing` is always null.
SITE(by_new_realloc, kept = realloc(nothing, 220), free(kept))
SITE(by_growing, kept = realloc(kept = malloc(10), 5000), free(kept))
SITE(by_reallocarray, kept = reallocarray(nothing, 10, 23), free(kept))
SITE(by_posix_memalign, void *block;
     kept = posix_memalign(&block, 16, 240) ? nullptr : block, free(kept))
SITE(by_aligned_alloc, kept = aligned_alloc(64, 256), free(kept))
SITE(by_memalign, kept = memalign(8, 260), free(kept))
SITE(by_valloc, kept = valloc(270), free(kept))
SITE(by_new, kept = operator new(280), operator delete(kept))
SITE(by_new_array, kept = operator new[](290), operator delete[](kept))
SITE(by_nothrow_new, kept = operator new[](300, std::nothrow), operator delete[](kept))
SITE(by_aligned_new, kept = operator new(310, line), operator delete(kept, line))
SITE(by_failing, kept = malloc(too_much), free(kept))

// One call site, and one size, for two allocators.
static void *(*volatile const choices[])(size_t) = { valloc, malloc };
SITE(by_pointer, kept = choices[i % 2](320), free(kept))

int main(int argc, char **argv)
{
	wait_at_gate();
	while (argc > 1 && !strcmp(argv[1], "forever"))
		small_site(1000);
	small_site(3000);
	large_site(1000);
	for (auto site : { by_calloc, by_new_realloc, by_growing, by_reallocarray,
			   by_posix_memalign, by_aligned_alloc, by_memalign, by_valloc, by_new,
			   by_new_array, by_nothrow_new, by_aligned_new, by_failing, by_pointer })
		site(20);
	if (getenv("LINGER"))
		wait_at_gate();
}
