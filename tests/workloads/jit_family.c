/*
 * jit_family MILLISECONDS: makes code that is in no file, and says where, as the start of a line of
 * a perf map. After a gate it forks, and the child says its PID. That runs the code after each of
 * its gates, and then has a child of its own do the same.
 */
#include "spin.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char count_down[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					    0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

static inline __attribute__((always_inline)) void run(void *code, long milliseconds)
{
	for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
		((void (*)(long))code)(1000000);
}

KEEP static void grandchild(void *code, long milliseconds)
{
	run(code, milliseconds);
}

KEEP static void child(void *code, long milliseconds)
{
	run(code, milliseconds);
}

int main(int argc, char **argv)
{
	long milliseconds = argument_or(argc, argv, 1, 100);
	void *code = mmap(NULL, sizeof(count_down), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		return 1;
	memcpy(code, count_down, sizeof(count_down));
	printf("%lx %zx\n", (unsigned long)code, sizeof(count_down));
	wait_at_gate();
	if (fork())
		return wait(NULL) < 0;
	printf("%d\n", getpid());
	do {
		wait_at_gate();
		child(code, milliseconds);
		if (!fork()) {
			grandchild(code, milliseconds);
			return 0;
		}
		wait(NULL);
	} while (getenv("GATE"));
	return 0;
}
