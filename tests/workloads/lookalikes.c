/*
 * lookalikes ROUNDS: calls z() by different stacks that end at the same address, with the same
 * caller. In each round, the first of each pair comes twice and the second once.
 */
#include "workload.h"

#include <alloca.h>

static volatile long sink;
static char *floor_of_frames;

KEEP void z(void)
{
	sink++;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
KEEP static void descend(long depth)
{
	if (depth)
		descend(depth - 1);
	else
		z();
	sink++;
}

#define CALLER(name, depth)                                                                        \
	KEEP static void name(void)                                                                \
	{                                                                                          \
		descend(depth);                                                                    \
		sink += __LINE__;                                                                  \
	}

CALLER(near_first, 2)
CALLER(near_second, 2)
CALLER(far_first, 300)
CALLER(far_second, 300)

/* Without the detour, its frame covers the detour's return address, which stays where it was. */
KEEP static void padded(void)
{
	char *padding = alloca((size_t)((char *)__builtin_frame_address(0) - floor_of_frames));

	__asm__ volatile("" : : "r"(padding));
	z();
	sink++;
}

KEEP static void detour(void)
{
	volatile char room[128];

	room[0] = 1;
	padded();
	sink += room[0];
}

KEEP static void take_turns(void (*first)(void), void (*second)(void), long rounds)
{
	void (*volatile callees[])(void) = { first, first, second };

	for (volatile long turn = 0; turn < 3 * rounds; turn++)
		callees[turn % 3]();
}

int main(int argc, char **argv)
{
	long rounds = argument_or(argc, argv, 1, 100);

	floor_of_frames = (char *)__builtin_frame_address(0) - 1024;
	take_turns(near_first, near_second, rounds);
	take_turns(far_first, far_second, rounds);
	take_turns(detour, padded, rounds);
	return 0;
}
