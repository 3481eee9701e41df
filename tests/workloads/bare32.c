/* A 32-bit program that needs no C library. It spends 300 ms of CPU time in count_down. */
enum {
	EXIT = 1,
	TIMES = 43,
	TICKS = 30
};

static void call_kernel(int number, void *argument)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(argument) : "memory");
}

__attribute__((noinline)) static void count_down(void)
{
	for (volatile int left = 10000000; left;)
		left--;
}

void _start(void)
{
	struct {
		int user, system, of_children[2];
	} ticks = { 0 };

	while (ticks.user < TICKS) {
		count_down();
		call_kernel(TIMES, &ticks);
	}
	call_kernel(EXIT, 0);
}
