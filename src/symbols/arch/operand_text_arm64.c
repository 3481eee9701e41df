/* x3, w3, 5, [sp, 12], [x0] and [x0, x1, lsl 3]. */
#include "base/text.h"
#include "symbols/arch/operand_text.h"

#include <ctype.h>

#define SEPARATORS ", #"

/* Moves past it, if there is one. */
static uint8_t parse_register(const char **at)
{
	char *end;

	if (text_starts_with(*at, "sp")) {
		*at += strlen("sp");
		return REGISTER_SP;
	}
	if ((**at != 'x' && **at != 'w') || !isdigit((unsigned char)(*at)[1]))
		return NO_REGISTER;

	unsigned long number = strtoul(*at + 1, &end, 10);
	*at = end;
	return number < REGISTER_SP ? (uint8_t)number : NO_REGISTER;
}

static int64_t parse_number(const char **at)
{
	char *end;
	int64_t number = strtoll(*at + strspn(*at, SEPARATORS), &end, 0);

	*at = end;
	return number;
}

static bool parse_memory(const char *at, struct place *place)
{
	place->is_in_memory = true;
	place->base = parse_register(&at);
	at += strspn(at, SEPARATORS);
	if (*at == 'x') {
		place->index = parse_register(&at);
		place->scale = 1;
		at += strspn(at, SEPARATORS);
	}
	if (place->index != NO_REGISTER && text_starts_with(at, "lsl")) {
		at += strlen("lsl");
		place->scale = (uint8_t)(1 << (parse_number(&at) & 7));
	} else if (*at != ']') {
		place->offset = parse_number(&at);
	}
	return place->base != NO_REGISTER && !strcmp(at, "]");
}

enum operand_kind operand_text_parse(const char *text, struct place *place, char **variable)
{
	*place = (struct place){ .base = NO_REGISTER, .index = NO_REGISTER };
	*variable = NULL;
	if (*text == '[')
		return parse_memory(text + 1, place) ? OPERAND_PLACE : OPERAND_UNKNOWN;
	if (*text && strchr("vdsq", *text) && isdigit((unsigned char)text[1]))
		return OPERAND_IN_FLOAT_REGISTER;
	if (!strcmp(text, "xzr") || !strcmp(text, "wzr"))
		return OPERAND_PLACE;
	if (isalpha((unsigned char)*text))
		return (place->base = parse_register(&text)) != NO_REGISTER && !*text
			       ? OPERAND_PLACE
			       : OPERAND_UNKNOWN;
	place->offset = parse_number(&text);
	return *text ? OPERAND_UNKNOWN : OPERAND_PLACE;
}
