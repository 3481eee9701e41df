/* clones: each function is entered 100 times, through whatever copies GCC makes of it. */
#include "spin.h"

struct pair {
	long used, unused;
};

/* Becomes a clone whose name ends in .isra.0. */
__attribute__((noinline)) static void by_field(const struct pair *pair)
{
	sink += pair->used;
}

/* Becomes scaled.constprop.0. */
__attribute__((noinline)) static void scaled(int factor, long n)
{
	sink += factor * n;
}

/* Splits into guarded and guarded.part.0. */
static void guarded(long n)
{
	if (n % 2)
		return;
	for (int i = 0; i < 3; i++)
		printf("%.0s%.0s%.0s", getenv("A") ?: "", getenv("B") ?: "", getenv("C") ?: "");
	printf("%.0s%.0s%.0s", getenv("D") ?: "", getenv("E") ?: "", getenv("F") ?: "");
}

__attribute__((cold, noinline)) static void complain(void)
{
	sink--;
}

/* Has a part named chilly.cold. */
KEEP void chilly(long n)
{
	if (n % 10 == 0) {
		complain();
		sink += n;
		complain();
	}
	sink++;
}

static inline void small(long n)
{
	sink += n;
}

void (*volatile call_guarded)(long) = guarded, (*volatile call_small)(long) = small;

int main(void)
{
	for (long i = 0; i < 100; i++) {
		by_field(&(struct pair){ i + (long)sink, 0 });
		scaled(7, i);
		chilly(i);
		call_small(i);
		small(i);
		if (i < 80)
			call_guarded(i);
		else if (i < 90)
			guarded(2 * (long)sink);
		else
			guarded(4 * (long)sink);
	}
	return 0;
}
