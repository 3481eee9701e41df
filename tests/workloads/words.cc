// words [MILLISECONDS]: containers, strings and exceptions, as C++ programs have them.
#include "workload.h"

#include <map>
#include <stdexcept>
#include <string>

namespace words
{

class Counter
{
	std::map<std::string, long> counts;

      public:
	KEEP void add(long number)
	{
		counts[std::to_string(number * 7919 % 5000)]++;
		if (number % 256 == 0)
			throw std::runtime_error("a round number");
	}
};

KEEP long count(long milliseconds)
{
	Counter counter;
	long thrown = 0;

	for (long number = 0; number % 1000 || cpu_milliseconds() < milliseconds; number++) {
		try {
			counter.add(number);
		} catch (const std::runtime_error &) {
			thrown++;
		}
	}
	return thrown;
}

} // namespace words

int main(int argc, char **argv)
{
	return words::count(argument_or(argc, argv, 1, 200)) ? 0 : 1;
}
