/* One step up the stack with libunwind, for the frames that no simple rule describes. */
#pragma once

#include "symbols/arch/user_stack.h"
#include "symbols/object_file.h"

#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)

struct frame {
	uint64_t registers[REGISTER_COUNT];
	uint64_t known; /* a bit a register */
};

enum step_result {
	STEP_DONE,
	STEP_AT_END,
	STEP_NEEDS_REGISTER,
	STEP_OUT_OF_BYTES,
	STEP_FAILED
};

struct libunwind_step *libunwind_step_create(void);
void libunwind_step_destroy(struct libunwind_step *step);
/* Turns `frame`, at the instruction `address`, which is `linked` in `file`, into its caller's. */
enum step_result libunwind_step(struct libunwind_step *step, const struct user_stack *stack,
				uint64_t address, const struct object_file *file, uint64_t linked,
				struct frame *frame);
