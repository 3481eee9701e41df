/* AT&T's syntax: %edi, $5, -16(%rbp), (%rax,%rbx,8) and 8+counters(%rip). */
#include "base/text.h"
#include "symbols/arch/operand_text.h"

#include <ctype.h>

/* Moves past it. NO_REGISTER for %ah and its like, which are not the low end of a register. */
static uint8_t parse_register(const char **at)
{
	/* In DWARF's order, each with its narrower parts. */
	static const char *const names[] = {
		" rax eax ax al ",
		" rdx edx dx dl ",
		" rcx ecx cx cl ",
		" rbx ebx bx bl ",
		" rsi esi si sil ",
		" rdi edi di dil ",
		" rbp ebp bp bpl ",
		" rsp esp sp spl ",
		" r8 r8d r8w r8b ",
		" r9 r9d r9w r9b ",
		" r10 r10d r10w r10b ",
		" r11 r11d r11w r11b ",
		" r12 r12d r12w r12b ",
		" r13 r13d r13w r13b ",
		" r14 r14d r14w r14b ",
		" r15 r15d r15w r15b ",
		" rip ",
	};
	size_t length = strcspn(*at, ",)");
	char *word = xasprintf(" %.*s ", (int)length - 1, *at + 1);
	uint8_t number = NO_REGISTER;

	for (size_t i = 0; **at == '%' && i < ARRAY_SIZE(names); i++)
		if (strstr(names[i], word))
			number = (uint8_t)i;
	free(word);
	*at += length;
	return number;
}

/* Numbers and at most one variable, added up. */
static bool parse_displacement(const char **at, struct place *place, char **variable)
{
	while (**at && **at != '(') {
		const char *term = *at + (**at == '+');
		size_t length = strcspn(term, "+-(");
		char *end;

		if (isdigit((unsigned char)term[*term == '-'])) {
			place->offset =
				(int64_t)((uint64_t)place->offset + strtoull(term, &end, 0));
			*at = end;
		} else if (length && !*variable && !strpbrk(term, "@:")) {
			*variable = xstrndup(term, length);
			*at = term + length;
		} else {
			return false;
		}
	}
	return true;
}

static bool parse_memory(const char *at, struct place *place, char **variable)
{
	if (!parse_displacement(&at, place, variable))
		return false;
	if (!*at)
		return *variable;
	if (*++at != ',' && (place->base = parse_register(&at)) == NO_REGISTER)
		return false;
	if (*at == ',') {
		at++;
		place->index = parse_register(&at);
		place->scale = *at == ',' && at[1] ? (uint8_t)(at[1] - '0') : 1;
		at += *at == ',' && at[1] ? 2 : 0;
		if (place->index == NO_REGISTER)
			return false;
	}
	return !strcmp(at, ")") &&
	       (*variable ? place->base == REGISTER_IP || place->base == NO_REGISTER
			  : place->base != REGISTER_IP);
}

enum operand_kind operand_text_parse(const char *text, struct place *place, char **variable)
{
	bool is_valid;

	*place = (struct place){ .base = NO_REGISTER, .index = NO_REGISTER };
	*variable = NULL;
	if (text_starts_with(text, "%xmm") || text_starts_with(text, "%st"))
		return OPERAND_IN_FLOAT_REGISTER;
	if (*text == '%') {
		place->base = parse_register(&text);
		is_valid = place->base != NO_REGISTER && !*text;
	} else if (*text == '$') {
		text++;
		is_valid = parse_displacement(&text, place, variable) && !*text;
	} else {
		place->is_in_memory = true;
		is_valid = parse_memory(text, place, variable);
	}
	return is_valid ? OPERAND_PLACE : OPERAND_UNKNOWN;
}
