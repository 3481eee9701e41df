/* A 32-bit program that needs no C library. All its time is in count_down. */
__attribute__((noinline)) static void count_down(void)
{
	for (volatile int left = 100000000; left;)
		left--;
}

void _start(void)
{
	count_down();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0)); /* exit(0) */
}
