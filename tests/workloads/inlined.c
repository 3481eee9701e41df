/* inlined [MILLISECONDS]: all time is in main > host > wrapper > spin; the last two are inlined. */
#include "spin.h"

static inline __attribute__((always_inline)) void wrapper(long milliseconds)
{
	spin(milliseconds);
	sink++;
}

KEEP static void host(long milliseconds)
{
	wrapper(milliseconds);
}

int main(int argc, char **argv)
{
	host(argument_or(argc, argv, 1, 200));
	return 0;
}
