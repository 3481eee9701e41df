/* paged_out: 100 calls that begin and end with their stack out of memory, as after swapping. */
#include "spin.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
	/* The kernel brings back such a stretch at once. The outer frames get one to themselves. */
	STRETCH = 64 * 1024,
	STACK_SIZE = STRETCH + 12 * 1024,
};

/* Shared memory keeps what it holds when its pages are unmapped. */
static char *stack;

/* A call of libc's would bring the stack back as it returned. */
static inline __attribute__((always_inline)) void page_out(void)
{
	long result = SYS_madvise;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(stack), "S"((long)STACK_SIZE), "d"((long)MADV_DONTNEED)
			 : "rcx", "r11");
}

/* The seventh argument is on the stack. */
KEEP void take_seven(long a, long b, long c, long d, long e, long f, long seventh)
{
	sink += a + b + c + d + e + f + seventh;
	page_out();
}

/* It ends in a jump, which leaves the stack untouched. */
KEEP void pass_seven(long a, long b, long c, long d, long e, long f, long seventh)
{
	page_out();
	/* To keep these over the system call, it would push them and pop them again. */
	(void)a, (void)b, (void)c;
	take_seven(0, 0, 0, d, e, f, seventh);
}

/* Its frame reaches into the next stretch, and is still small enough to be copied. */
KEEP static void far_below(void)
{
	volatile char room[16 * 1024];

	room[0] = 0;
	for (int i = 0; i < 100; i++)
		pass_seven(1, 2, 3, 4, 5, 6, 7);
	sink += room[0];
}

static void *run(void *unused)
{
	far_below();
	sink++;
	return unused;
}

int main(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	stack = mmap(NULL, STRETCH + STACK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		     -1, 0);
	stack += -(unsigned long)stack % STRETCH;
	wait_at_gate();
	return pthread_attr_init(&attributes) ||
	       pthread_attr_setstack(&attributes, stack, STACK_SIZE) ||
	       pthread_create(&thread, &attributes, run, NULL) || pthread_join(thread, NULL);
}
