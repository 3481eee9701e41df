#include "base/text.h"

#include <ctype.h>
#include <errno.h>

size_t text_decode(const char *text, uint32_t *character)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	*character = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t value = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
		return 0;
	*character = value;
	return length;
}

static bool is_harmless(uint32_t character)
{
	bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
	bool reorders_or_breaks = (character >= 0x2028 && character <= 0x202e) ||
				  (character >= 0x2066 && character <= 0x2069);

	return !control && !reorders_or_breaks;
}

char *text_sanitize(const char *text)
{
	text_buffer clean = { 0 };

	vec_reserve(&clean, strlen(text) + 1);
	while (*text) {
		uint32_t character;
		size_t length = text_decode(text, &character);

		if (length && is_harmless(character)) {
			vec_append(&clean, text, length);
			text += length;
		} else {
			text_append(&clean, "\\x%02x", (uint8_t)*text++);
		}
	}
	return text_finish(&clean);
}

char *text_format_sanitized(const char *format, ...)
{
	char *text = FORMATTED(format), *clean = text_sanitize(text);

	free(text);
	return clean;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *text_trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((uint8_t)text[length - 1]))
		text[--length] = '\0';
	while (isspace((uint8_t)*text))
		text++;
	return text;
}

char *text_next_line(char **rest)
{
	return *rest && **rest ? strsep(rest, "\n") : NULL;
}

bool text_to_number(const char *text, uint64_t limit, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return isdigit((uint8_t)*text) && !*end && !errno && *number <= limit;
}

void text_replace(char **slot, const char *text)
{
	char *copy = text ? xstrdup(text) : NULL;

	free(*slot);
	*slot = copy;
}

char *text_hex(const uint8_t *bytes, size_t size)
{
	text_buffer hex = { 0 };

	for (size_t i = 0; i < size; i++)
		text_append(&hex, "%02x", bytes[i]);
	return text_finish(&hex);
}

void text_append(text_buffer *buffer, const char *format, ...)
{
	char *text = FORMATTED(format);

	vec_append(buffer, text, strlen(text) + 1);
	buffer->count--;
	free(text);
}

void text_append_item(text_buffer *buffer, const char *format, ...)
{
	char *item = FORMATTED(format);

	text_append(buffer, "%s%s", buffer->count ? ", " : "", item);
	free(item);
}

char *text_finish(text_buffer *buffer)
{
	vec_push(buffer, '\0');

	char *text = buffer->items;
	*buffer = (text_buffer){ 0 };
	return text;
}

void text_list_add(text_list *list, const char *text)
{
	vec_push(list, xstrdup(text));
}

void text_list_split(text_list *list, const char *text, const char *separators)
{
	char *copy = xstrdup(text), *rest = copy;

	for (char *word; (word = strsep(&rest, separators));) {
		word = text_trim(word);
		if (*word && !text_list_has(list, word))
			text_list_add(list, word);
	}
	free(copy);
}

text_list text_list_copy(const text_list *list)
{
	text_list copy = { 0 };

	vec_foreach(item, list)
		text_list_add(&copy, *item);
	return copy;
}

bool text_list_has(const text_list *list, const char *text)
{
	vec_foreach(item, list)
		if (!strcmp(*item, text))
			return true;
	return false;
}

char *text_list_join(const text_list *list, const char *separator)
{
	text_buffer joined = { 0 };

	for (size_t i = 0; i < list->count; i++)
		text_append(&joined, "%s%s", i ? separator : "", list->items[i]);
	return text_finish(&joined);
}

char *text_list_phrase(text_list *list, const char *last)
{
	text_buffer text = { 0 };

	vec_foreach(item, list)
		text_append(&text, "%s%s",
			    !text.count		     ? ""
			    : item == vec_last(list) ? last
						     : ", ",
			    *item);
	text_list_free(list);
	return text_finish(&text);
}

void text_list_free(text_list *list)
{
	vec_foreach(item, list)
		free(*item);
	vec_free(list);
}
