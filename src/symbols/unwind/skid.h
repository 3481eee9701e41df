/*
 * Walks the stack of a precise sample. The processor noted its ip some instructions before the
 * interrupt copied the stack. The other registers are of either moment, by processor and kernel.
 */
#pragma once

#include "symbols/unwind/unwinder.h"

/* As unwinder_walk(). The precise ip is the innermost frame only if it fits the stack. */
enum unwind_result skid_walk(struct unwinder *unwinder, const struct user_stack *stack,
			     u64_vec *frames);
