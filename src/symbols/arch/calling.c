#include "symbols/arch/calling.h"

bool calling_takes_register(const struct function_code *code, uint8_t number)
{
	for (const struct operation *at = function_code_at(code, code->entry);
	     at && !code->doubt && (at->flow == OP_PLAIN || at->flow == OP_BRANCH);
	     at = function_code_at(code, operation_end(at)))
		if ((at->used | at->written) >> number & 1)
			return at->used >> number & 1;
	return false;
}

bool calling_returns_constant(const struct function_code *code)
{
	bool holds_constant = false;

	vec_foreach(at, &code->operations) {
		if (at->flow == OP_RETURN && holds_constant)
			return !code->doubt;
		if (at->written >> RESULT_REGISTER & 1)
			holds_constant = at->loads_constant;
		/* Optimisers may have dropped the result, and loaded it only to be stored. */
		else if (at->pace != PACE_BRIEF)
			holds_constant = false;
	}
	return false;
}
