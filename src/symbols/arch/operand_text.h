/* An operand as the assembler writes it. Each processor has an operand_text_*.c. */
#pragma once

#include "symbols/arch/operation.h"

enum operand_kind {
	OPERAND_UNKNOWN,
	OPERAND_PLACE,
	OPERAND_IN_FLOAT_REGISTER,
};

/* If the place counts from a variable, `*variable` gets its name, which the caller frees. */
enum operand_kind operand_text_parse(const char *text, struct place *place, char **variable);
