#pragma once

#include "spin.h"

#include <string.h>
#include <sys/mman.h>

typedef void counter(long steps);

/* Makes code that is in no file, and says where, as the start of a line of a perf map. */
static inline counter *make_code(void)
{
	/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
	static const unsigned char count_down[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
						    0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
	void *code = mmap(NULL, sizeof(count_down), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		exit(1);
	memcpy(code, count_down, sizeof(count_down));
	printf("%lx %zx\n", (unsigned long)code, sizeof(count_down));
	return (counter *)code;
}

/* Calls it from the function that this is written in. */
static inline __attribute__((always_inline)) void run_code(counter *code, long milliseconds)
{
	for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
		code(1000000);
}
