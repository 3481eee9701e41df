/*
 * namesake MILLISECONDS [LIBRARY]: differs from its twins only in the NAME of a function and of its
 * thread. That makes 100 calls and spins; below the
 * call_back() of the library, if one is given.
 */
#include "spin.h"

#include <dlfcn.h>
#include <sys/prctl.h>

#define QUOTED(word) #word
#define TEXT_OF(macro) QUOTED(macro)

static long milliseconds;

KEEP static void tick(void)
{
	sink++;
}

KEEP static void NAME(void)
{
	for (int i = 0; i < 100; i++)
		tick();
	spin(milliseconds);
}

int main(int argc, char **argv)
{
	void *library = argc > 2 ? dlopen(argv[2], RTLD_NOW) : NULL;

	milliseconds = argument_or(argc, argv, 1, 200);
	prctl(PR_SET_NAME, TEXT_OF(NAME));
	wait_at_gate();
	if (library)
		((void (*)(void (*)(void)))dlsym(library, "call_back"))(NAME);
	else
		NAME();
	return 0;
}
