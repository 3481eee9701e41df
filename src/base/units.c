#include "base/units.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>

static const struct {
	const char *name;
	uint64_t ns;
} time_units[] = { { "s", SECOND }, { "ms", MILLISECOND }, { "us", MICROSECOND }, { "ns", 1 } };

PRINTF_LIKE(1, 2) static struct figure figure_of(const char *format, ...)
{
	struct figure figure;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(figure.text, sizeof(figure.text), format, arguments);
	va_end(arguments);
	return figure;
}

struct figure units_plain(uint64_t number)
{
	return figure_of("%" PRIu64, number);
}

struct figure units_date(uint64_t ns)
{
	struct figure date = { "" };
	struct tm local;

	if (localtime_r(&(time_t){ (time_t)(ns / SECOND) }, &local))
		strftime(date.text, sizeof(date.text), "%F %T %Z", &local);
	return date;
}

struct figure units_count(uint64_t count)
{
	struct figure digits = units_plain(count), grouped = { "" };
	size_t length = strlen(digits.text), out = 0;

	for (size_t i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			grouped.text[out++] = ',';
		grouped.text[out++] = digits.text[i];
	}
	return grouped;
}

struct figure units_duration(uint64_t ns)
{
	size_t unit = 0;

	if (ns < MICROSECOND)
		return figure_of("%" PRIu64 " ns", ns);
	while (ns < time_units[unit].ns)
		unit++;

	double value = (double)ns / (double)time_units[unit].ns;
	return figure_of("%.*f %s", value < 99.95, value, time_units[unit].name);
}

struct figure units_seconds(uint64_t ns, int decimals)
{
	return figure_of("%.*f", decimals, (double)ns / SECOND);
}

struct figure units_share(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;

	/* Rounding must not turn "some" into "none". */
	return part && percent < 0.05 ? figure_of("<0.1%%") : figure_of("%.1f%%", percent);
}

struct figure units_rate(double per_second)
{
	if (per_second < 0 || per_second >= (double)UINT64_MAX)
		return figure_of("%.1e", per_second);
	return per_second > 0 && per_second < 9.95 ? figure_of("%.1f", per_second)
						   : units_count((uint64_t)(per_second + 0.5));
}

struct figure units_real(double value, bool is_float)
{
	struct figure figure;

	for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(figure.text, sizeof(figure.text), "%.*g", digits, value);
		if (is_float ? strtof(figure.text, NULL) == (float)value
			     : strtod(figure.text, NULL) == value)
			break;
	}
	return figure;
}

struct figure units_marked(const char *prefix, struct figure figure)
{
	return figure_of("%s%s", prefix, figure.text);
}

bool units_parse_duration(const char *text, uint64_t default_unit, uint64_t *ns)
{
	char *suffix;
	double value = strtod(text, &suffix);
	uint64_t unit = *suffix ? 0 : default_unit;

	if (suffix == text || (!isdigit((uint8_t)*text) && *text != '.'))
		return false;
	suffix += strspn(suffix, " ");
	for (size_t i = 0; i < ARRAY_SIZE(time_units); i++)
		if (!strcmp(suffix, time_units[i].name))
			unit = time_units[i].ns;
	if (!unit || value * (double)unit > 1e18)
		return false;
	*ns = (uint64_t)(value * (double)unit + 0.5);
	return true;
}

bool units_parse_ranges(const char *text, uint32_t limit, u32_vec *numbers)
{
	text_list ranges = { 0 };

	text_list_split(&ranges, text, ",");

	bool valid = ranges.count;
	vec_foreach(range, &ranges) {
		char *high = *range;
		const char *low = strsep(&high, "-");
		uint64_t first = 0, last = 0;

		valid = valid && text_to_number(low, limit, &first) &&
			text_to_number(high ? high : low, limit, &last) && first <= last;
		for (; valid && first <= last; first++)
			if (!u32_vec_has(numbers, (uint32_t)first))
				vec_push(numbers, (uint32_t)first);
	}
	text_list_free(&ranges);
	return valid;
}
