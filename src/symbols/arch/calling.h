/* What a function's own instructions give away about how it is called. False is no answer. */
#pragma once

#include "symbols/arch/function_code.h"

/* Whether it uses the value that its caller has left in this register. */
bool calling_takes_register(const struct function_code *code, uint8_t number);
/* Whether it may return a constant. One that is given a place for its result returns that. */
bool calling_returns_constant(const struct function_code *code);
