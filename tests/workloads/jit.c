/*
 * jit MILLISECONDS: at each gate, runs code that is in no file. It says where that is, as the
 * start of a line of a perf map, and leaves writing the map to the test.
 */
#include "jit.h"

KEEP static void enter(counter *code, long milliseconds)
{
	run_code(code, milliseconds);
}

int main(int argc, char **argv)
{
	counter *code = make_code();

	do {
		wait_at_gate();
		enter(code, argument_or(argc, argv, 1, 200));
	} while (getenv("GATE"));
	return 0;
}
