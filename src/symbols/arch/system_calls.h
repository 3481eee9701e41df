#pragma once

#include "symbols/arch/function_code.h"

/*
 * The kernel functions that the function's own system calls enter, with spaces between; a pattern
 * for all if a number is not in its code. NULL if it makes none. The caller frees it.
 */
char *system_call_made_by(const struct function_code *code);
