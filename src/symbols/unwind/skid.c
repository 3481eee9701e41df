#include "symbols/unwind/skid.h"

/* The start of the function that holds a running address, or 0. */
static uint64_t function_start(const struct unwinder *unwinder, uint64_t address)
{
	struct code_place place;

	if (unwinder->find(unwinder->context, address, &place) != CODE_FOUND || !place.file)
		return 0;

	const struct unwind_range *range =
		unwind_table_find_range(&place.file->unwind, place.address);
	return range ? address - (place.address - range->start) : 0;
}

static bool is_called_by_caller(const struct unwinder *unwinder, const u64_vec *frames)
{
	uint64_t callee = frames->count > 1 ? unwinder_callee(unwinder, frames->items[1] + 1) : 0;

	return callee && callee == function_start(unwinder, frames->items[0]);
}

/* During the skid the thread has stayed in the function of `ip`, or has called another. */
static void wind_back(struct unwinder *unwinder, u64_vec *frames, uint64_t ip)
{
	uint64_t function = function_start(unwinder, ip);

	for (size_t i = 0; function && i < MIN(frames->count, 2); i++) {
		if (function_start(unwinder, frames->items[i]) == function) {
			vec_erase(frames, 0, i);
			vec_erase(&unwinder->facts, 0, i);
			frames->items[0] = ip;
			return;
		}
	}
}

enum unwind_result skid_walk(struct unwinder *unwinder, const struct user_stack *stack,
			     u64_vec *frames)
{
	enum unwind_result precise = unwinder_walk(unwinder, stack, frames);
	uint64_t ip = stack->registers[REGISTER_IP];

	/* The rule of one function on the frame of another can find an old return address. */
	if (!stack->chain_length || stack->chain[0] == ip || precise == STACK_MUST_WAIT ||
	    (precise == STACK_WHOLE && is_called_by_caller(unwinder, frames)))
		return precise;

	struct user_stack interrupted = *stack;
	interrupted.registers[REGISTER_IP] = stack->chain[0];

	enum unwind_result result = unwinder_walk(unwinder, &interrupted, frames);
	if (result == STACK_MUST_WAIT)
		return result;
	if (result != STACK_WHOLE && precise == STACK_WHOLE)
		return unwinder_walk(unwinder, stack, frames);
	wind_back(unwinder, frames, ip);
	return result;
}
