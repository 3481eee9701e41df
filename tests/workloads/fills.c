/* Functions with one slow instruction, each called once. Prints the nanoseconds of each. */
#include "workload.h"

#include <stdio.h>

enum {
	SIZE = 16 << 20
};

#define FUNCTION(name, body)                                                                       \
	__asm__(".text; .globl " #name "; .type " #name ", @function\n" #name                      \
		": .cfi_startproc\n" body "\nret; .cfi_endproc; .size " #name ", . - " #name);     \
	void name(char *start, long unused, long size, long size_in_rcx)
#define PUSH "push %rbx; .cfi_adjust_cfa_offset 8\n"
#define POP "pop %rbx; .cfi_adjust_cfa_offset -8\n"
#define FILL "mov %rdx, %rcx; rep stosb\n"

FUNCTION(idle, "");
FUNCTION(before_push, FILL PUSH POP);
FUNCTION(between_calls, PUSH "call idle\n" FILL "call idle\n" POP);
/* These leave no place for a probe before their slow instruction. */
FUNCTION(at_once, "lock incb (%rdi)\n" PUSH POP);
FUNCTION(on_return, PUSH "call idle; rep stosb\n" POP);

int main(void)
{
	void (*const fills[])(char *, long, long, long) = { before_push, between_calls, at_once,
							    on_return };
	/* A fresh page for every 4 KiB makes them slow on any processor. */
	static char memory[4][SIZE];

	for (size_t i = 0; i < 4; i++) {
		long start = clock_nanoseconds();

		fills[i](memory[i], 0, SIZE, SIZE);
		printf("%ld\n", clock_nanoseconds() - start);
	}
}
