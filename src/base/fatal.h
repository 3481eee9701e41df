/*
 * The way out where there is no going on, as when memory has run out. Any thread may take it. It
 * stops the others, has the rescuers put right what they can, and exits with status 1.
 */
#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stddef.h>

/* In the order of running. The message comes before RESCUE_PROCESSES, which may take a while. */
enum rescue {
	RESCUE_RECORDING,
	RESCUE_TERMINAL,
	RESCUE_PROCESSES,
	RESCUE_COUNT
};

/* Other threads have stopped anywhere, so it may neither allocate, free, lock nor use stdio. */
typedef void rescuer(void *context);
/* NULL takes it away. */
void fatal_set_rescuer(enum rescue rescue, rescuer *run, void *context);

/* Between these, a thread stops only where it allocates. They do not nest. */
void fatal_hold(void);
void fatal_release(void);

/* For a rescuer: writes to a terminal or a pipe, unless that has stopped reading. */
void fatal_write(int fd, const char *bytes, size_t size);
/* For a rescuer. A thread that is stuck in the kernel cannot be stopped. */
bool fatal_is_alone(void);

PRINTF_LIKE(1, 2) _Noreturn void fatal_exit(const char *format, ...);
_Noreturn void fatal_out_of_memory(void);
