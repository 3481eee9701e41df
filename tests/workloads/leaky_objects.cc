// Each form of new is used twice as often as its delete.
#include "workload.h"

#include <new>
#include <vector>

struct Plain {
	char bytes[210];
};

struct alignas(128) Aligned {
	char bytes[256];
};

static void *volatile kept;

#define SITE(name, make, destroy)                                                                  \
	extern "C" KEEP void name()                                                                \
	{                                                                                          \
		for (int i = 0; i < 20; i++) {                                                     \
			auto *object = make;                                                       \
			kept = object;                                                             \
			if (i % 2)                                                                 \
				destroy object;                                                    \
		}                                                                                  \
	}

SITE(by_new, new Plain, delete)
SITE(by_new_array, new char[220], delete[])
SITE(by_nothrow_new, new (std::nothrow) char[230], delete[])
SITE(by_aligned_new, new Aligned, delete)
SITE(by_aligned_array, new Aligned[2], delete[])

extern "C" KEEP void by_throwing()
{
	static volatile size_t too_much = size_t(1) << 46;

	try {
		kept = new char[too_much];
	} catch (const std::bad_alloc &) {
	}
}

extern "C" KEEP void by_vector()
{
	std::vector<long> numbers;

	for (long i = 0; i < 1000; i++)
		numbers.push_back(i);
	kept = numbers.data();
}

int main()
{
	by_throwing();
	by_new();
	by_new_array();
	by_nothrow_new();
	by_aligned_new();
	by_aligned_array();
	by_vector();
}
