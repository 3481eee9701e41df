#include "resolve/runtime/hotspot/hotspot_text.h"

#include "base/cursor.h"

#include <errno.h>
#include <iconv.h>

#define LAMBDA "$$Lambda"

char *hotspot_text_of_string(const uint8_t *bytes, size_t size, bool is_utf16)
{
	uint16_t *units = xcalloc(size + 1, sizeof(*units));
	struct cursor characters = cursor_over(bytes, size);
	size_t count = 0;

	while (cursor_left(&characters))
		units[count++] = (uint16_t)cursor_number(&characters, 1 + is_utf16) ?: '?';

	size_t left = count * sizeof(*units), room = 3 * count;
	char *result = xcalloc(room + 1, 1), *to = result, *from = (char *)units;
	iconv_t converter = iconv_open("UTF-8", "UTF-16LE");
	/* A String may hold half a pair of surrogates. */
	while (iconv(converter, &from, &left, &to, &room) == (size_t)-1 && left &&
	       (errno == EILSEQ || errno == EINVAL))
		units[count - left / sizeof(*units)] = '?';
	iconv_close(converter);
	free(units);
	return result;
}

/* Each unit of UTF-16 is encoded by itself, so a pair takes six bytes. Returns false for others. */
static bool decode_units(struct cursor bytes, byte_vec *utf16)
{
	while (cursor_left(&bytes)) {
		uint8_t first = cursor_u8(&bytes);
		unsigned more = first >= 0xe0 ? 2 : first >= 0xc0;
		uint16_t unit = more ? first & 0x1f : first;

		if (!first || first >= 0xf0 || (first & 0xc0) == 0x80)
			return false;
		for (; more; more--) {
			uint8_t next = cursor_u8(&bytes);

			if (!bytes.failed && (next & 0xc0) != 0x80)
				return false;
			unit = (uint16_t)(unit << 6 | (next & 0x3f));
		}
		if (!bytes.failed)
			vec_append(utf16, &unit, sizeof(unit));
	}
	return utf16->count;
}

static bool is_ascii(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (!bytes[i] || bytes[i] >= 0x80)
			return false;
	return size;
}

char *hotspot_text_of_symbol(const uint8_t *bytes, size_t size, bool is_cut)
{
	byte_vec utf16 = { 0 };
	char *text = NULL;

	if (is_ascii(bytes, size))
		text = xstrndup((const char *)bytes, size);
	else if (decode_units(cursor_over(bytes, size), &utf16))
		text = hotspot_text_of_string(utf16.items, utf16.count, true);
	vec_free(&utf16);
	if (!text || !is_cut)
		return text;

	char *marked = xasprintf("%s...", text);
	free(text);
	return marked;
}

/* Without what differs from run to run: a hidden class's address, and a lambda's number. */
static int stable_length(const char *class)
{
	const char *end = strstr(class, "+0x") ?: class + strlen(class);
	const char *lambda = strstr(class, LAMBDA "$");

	if (lambda) {
		const char *number = lambda + strlen(LAMBDA "$");

		if (number + strspn(number, "0123456789") == end)
			end = lambda + strlen(LAMBDA);
	}
	return (int)(end - class);
}

char *hotspot_text_function(const char *class, const char *method)
{
	char *name = xasprintf("%.*s.%s", stable_length(class), class, method);

	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

char *hotspot_text_path(const char *class, const char *source_file)
{
	if (!source_file)
		return xasprintf("%.*s.class", stable_length(class), class);
	return xasprintf("%.*s%s", (int)(text_basename(class) - class), class,
			 text_basename(source_file));
}
