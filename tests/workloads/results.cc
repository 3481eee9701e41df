// results: functions with results of many kinds. Each is called 100 times with 7.
#include "workload.h"

volatile long sink;

struct Large {
	long values[4];
};

struct Pair {
	int first, second;
};

struct __attribute__((packed)) Packed {
	char tag;
	int value;
};

// Small, but returned in memory for its destructor's sake.
class Handle
{
      public:
	explicit Handle(long value) : value(value)
	{
	}
	KEEP ~Handle()
	{
		sink = value;
	}

      private:
	long value;
};

class Ruler
{
      public:
	KEEP explicit Ruler(int n) : length(n)
	{
	}
	KEEP Handle line(int n) const
	{
		return Handle(length + n);
	}

      private:
	long length;
};

KEEP Handle padding(int n)
{
	return Handle(n);
}

KEEP Large widened(int n, const char *name)
{
	return { { n, *name } };
}

template <typename Number> KEEP Number twice(Number n)
{
	return 2 * n;
}

extern "C" {
KEEP Large large(int n)
{
	return { { n } };
}

KEEP Packed packed(int n)
{
	return { 'p', n };
}

KEEP Pair pair(int n)
{
	return { n, n };
}

KEEP void store(int n)
{
	sink = n;
}

KEEP int checked(int n)
{
	store(n);
	return -1;
}
}

// It hands its argument on untouched, so its code does not show where that is.
KEEP Large relayed(int n)
{
	return large(n);
}

int main()
{
	for (int i = 0; i < 100; i++) {
		padding(7);
		Ruler(7).line(7);
		sink = widened(7, "").values[0];
		sink = relayed(7).values[0] + packed(7).value + pair(7).first;
		sink = checked(7) + twice(7);
	}
}
