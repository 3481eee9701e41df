/* Reads from the names in a stack what a thread waits for, and where in the program it is. */
#pragma once

#include "model/rows.h"

/* Sets `reason` and `place` from the frames. */
void wait_reasons_read(struct stack_figures *stack, bool is_waker);
enum wait_channel wait_channel_of(const struct stack_figures *stack);
/* Whether it is the program's, and so worth naming: neither the kernel's nor the C library's. */
bool function_is_own(const struct function *function);
/* Whether a thread that does nothing but sleep for this reason is waiting for work. */
bool wait_reason_is_idle(enum wait_reason reason);
