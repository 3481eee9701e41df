/* Something for each source: CPU time in burn, 20 mkdirs, and z called 3 times by x and 7 by y. */
#include "spin.h"

#include <sys/stat.h>
#include <unistd.h>

KEEP void burn(void)
{
	spin(1500);
}

KEEP void z(long value)
{
	sink += (unsigned long)value;
}

KEEP void x(void)
{
	for (long i = 0; i < 3; i++)
		z(i);
	sink++;
}

KEEP void y(void)
{
	for (long i = 0; i < 7; i++)
		z(i);
	sink++;
}

int main(void)
{
	burn();
	x();
	y();
	for (int i = 0; i < 20; i++)
		if (mkdir("/tmp/everything.d", 0700) || rmdir("/tmp/everything.d"))
			return 1;
	return 0;
}
