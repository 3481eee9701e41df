/*
 * jit MILLISECONDS: at each gate, runs code that is in no file. It says where that is, as the
 * start of a line of a perf map, and leaves writing the map to the test.
 */
#include "spin.h"

#include <string.h>
#include <sys/mman.h>

/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char count_down[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					    0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

KEEP static void enter(void (*code)(long), long milliseconds)
{
	for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
		code(1000000);
}

int main(int argc, char **argv)
{
	void *code = mmap(NULL, sizeof(count_down), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		return 1;
	memcpy(code, count_down, sizeof(count_down));
	printf("%lx %zx\n", (unsigned long)code, sizeof(count_down));
	do {
		wait_at_gate();
		enter((void (*)(long))code, argument_or(argc, argv, 1, 200));
	} while (getenv("GATE"));
	return 0;
}
