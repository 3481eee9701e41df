/* One step up the stack with libunwind, for the frames that no simple rule describes. */
#pragma once

#include "symbols/unwind/step.h"

struct libunwind_step *libunwind_step_create(void);
void libunwind_step_destroy(struct libunwind_step *step);
/* Turns `frame`, at the instruction `address`, which is `linked` in `file`, into its caller's. */
enum step_result libunwind_step(struct libunwind_step *step, const struct user_stack *stack,
				uint64_t address, const struct object_file *file, uint64_t linked,
				struct frame *frame);
