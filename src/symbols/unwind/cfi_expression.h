/* Vets the DWARF expressions of unwind entries, which libunwind runs without any checks. */
#pragma once

#include "base/cursor.h"

/* Whether it has no jump, no division and no register that the processor lacks. */
bool cfi_expression_is_harmless(struct cursor code);
