#include "present/weight.h"

#include <stdio.h>

const struct unit_names *weight_names(enum weight_unit unit)
{
	static const struct unit_names names[UNIT_COUNT] = {
		[UNIT_SAMPLES] = { "samples", "SAMPLES", NULL, NULL },
		[UNIT_HITS] = { "hits", "HITS", NULL, NULL },
		[UNIT_NS] = { "nanoseconds", "TIME", "wait", "WAITS" },
		[UNIT_BYTES] = { "bytes", "BYTES", "call", "CALLS" },
		[UNIT_CPU_NS] = { "nanoseconds of CPU time", "TIME", "sample", "ALL SAMPLES" },
		[UNIT_ITEMS] = { "counted", "COUNT", NULL, NULL },
	};

	return &names[unit];
}

static struct figure format_bytes(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	struct figure figure;
	size_t step = 0;

	for (; value >= 999.5; step++)
		value /= 1024;
	snprintf(figure.text, sizeof(figure.text), "%.*f %s", step && value < 99.95, value,
		 names[step]);
	return figure;
}

struct figure weight_amount(enum weight_unit unit, uint64_t amount)
{
	if (unit == UNIT_NS || unit == UNIT_CPU_NS)
		return units_duration(amount);
	return unit == UNIT_BYTES ? format_bytes(amount) : units_count(amount);
}

struct figure weight_phrase(enum weight_unit unit, uint64_t amount)
{
	struct figure phrase = weight_amount(unit, amount);
	size_t length = strlen(phrase.text);

	if (unit == UNIT_SAMPLES || unit == UNIT_HITS)
		snprintf(phrase.text + length, sizeof(phrase.text) - length, " %s%s",
			 unit == UNIT_HITS ? "hit" : "sample", units_plural(amount));
	else if (unit == UNIT_ITEMS)
		snprintf(phrase.text + length, sizeof(phrase.text) - length, " counted");
	return phrase;
}
