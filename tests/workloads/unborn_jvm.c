/* Passes for a JVM that has not filled in its tables yet, at a thousandth of the size. */
#include <unistd.h>

void *gHotSpotVMStructs;

int main(void)
{
	pause();
}
