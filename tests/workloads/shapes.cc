// shapes: methods, a template, and 100 calls of check(), of which 20 throw.
#include "workload.h"

#include <stdexcept>

namespace geometry
{
volatile long total;

class Square
{
      public:
	KEEP Square() = default;
	KEEP explicit Square(long side) : side(side)
	{
	}
	KEEP void grow(int by)
	{
		side += by;
	}
	KEEP long area(short scale) const
	{
		return side * side * scale;
	}

      private:
	long side = 0;
};

template <typename Number> KEEP Number doubled(Number n)
{
	return 2 * n;
}

KEEP void tally(unsigned char n)
{
	total += n;
}
} // namespace geometry

KEEP void refuse(int n)
{
	if (n % 5 == 0)
		throw std::invalid_argument("a multiple of five");
}

KEEP int check(int n)
{
	refuse(n);
	return 1;
}

KEEP int attempt(int n)
{
	try {
		return check(n) + 1;
	} catch (const std::invalid_argument &) {
		return 0;
	}
}

int main()
{
	geometry::Square square(1);
	int passed = 0;

	for (int i = 0; i < 100; i++) {
		square.grow(-2);
		geometry::total += square.area(3) + geometry::doubled(5L);
		geometry::tally(200);
		passed += attempt(i);
	}
	return passed != 160;
}
