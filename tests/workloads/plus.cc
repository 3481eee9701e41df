// plus [ROUNDS]: small() and large() call add(int) 1:3. add(int, int) is another function.
#include "workload.h"

static volatile long total;

KEEP void add(int n)
{
	total += n;
}

KEEP void add(int a, int b)
{
	total += a + b;
}

KEEP void small()
{
	add(10);
	total++;
}

KEEP void large()
{
	add(99);
	add(1, 2);
	total++;
}

int main(int argc, char **argv)
{
	for (long rounds = argument_or(argc, argv, 1, 50000); rounds > 0; rounds--) {
		small();
		large();
		large();
		large();
	}
	return 0;
}
