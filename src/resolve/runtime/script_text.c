#include "resolve/runtime/script_text.h"

#include "base/vec.h"

#include <iconv.h>
#include <wchar.h>

enum {
	LEADING_SURROGATES = 0xd800,
	TRAILING_SURROGATES = 0xdc00,
	SURROGATES_OF_A_KIND = 0x400,
	FIRST_PAIR = 0x10000,
	LAST_CHARACTER = 0x10ffff,
	REPLACEMENT_CHARACTER = 0xfffd,
};

static wchar_t next_character(struct cursor *characters, size_t width)
{
	uint64_t first = cursor_number(characters, width), high = first - LEADING_SURROGATES;
	struct cursor rest = *characters;
	uint64_t low = cursor_number(&rest, width) - TRAILING_SURROGATES;

	if (high < SURROGATES_OF_A_KIND && low < SURROGATES_OF_A_KIND) {
		*characters = rest;
		return (wchar_t)(FIRST_PAIR + high * SURROGATES_OF_A_KIND + low);
	}
	return first && first <= LAST_CHARACTER && high / SURROGATES_OF_A_KIND > 1
		       ? (wchar_t)first
		       : REPLACEMENT_CHARACTER;
}

/* By way of wide characters, since iconv loads a module for UTF-16, and a static build cannot. */
char *script_text(struct cursor characters, size_t width, bool is_cut)
{
	VEC(wchar_t) wide = { 0 };

	while (cursor_left(&characters))
		vec_push(&wide, next_character(&characters, width));
	if (is_cut)
		vec_append(&wide, L"...", 3);

	size_t left = wide.count * sizeof(wchar_t), room = left;
	char *result = xcalloc(room + 1, 1), *to = result, *from = (char *)wide.items;
	iconv_t converter = iconv_open("UTF-8", "WCHAR_T");
	iconv(converter, &from, &left, &to, &room);
	iconv_close(converter);
	vec_free(&wide);
	return result;
}
