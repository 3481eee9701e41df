/* halves MILLISECONDS: works for that long in each of two functions, with a gate before each. */
#include "spin.h"

KEEP static void first_half(long duration)
{
	spin(duration);
}

KEEP static void second_half(long duration)
{
	spin(duration);
}

int main(int argc, char **argv)
{
	wait_at_gate();
	first_half(argument_or(argc, argv, 1, 100));
	wait_at_gate();
	second_half(argument_or(argc, argv, 1, 100));
	return 0;
}
