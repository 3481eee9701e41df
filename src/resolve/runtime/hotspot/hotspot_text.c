#include "resolve/runtime/hotspot/hotspot_text.h"

#include "resolve/runtime/script_text.h"

#define LAMBDA "$$Lambda"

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

char *hotspot_text_of_symbol(const uint8_t *bytes, size_t size, bool is_cut)
{
	byte_vec utf16 = { 0 };
	char *text = decode_units(cursor_over(bytes, size), &utf16)
			     ? script_text(cursor_over(utf16.items, utf16.count), sizeof(uint16_t),
					   is_cut)
			     : NULL;

	vec_free(&utf16);
	return text;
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
