/*
 * Frames that say what a thread waits for. The screen has them in place of [sleeping] and its like.
 * They are in no catalog and no recording, and their ids lie above those of any catalog.
 */
#pragma once

#include "model/rows.h"

enum {
	WAIT_FRAME_COUNT = 15
};

/* For the innermost frame of the stack. That is the frame itself, if nothing more can be told. */
const struct function *wait_frame_of(const struct stack_figures *stack);
/* NULL for any other id. */
const struct function *wait_frame_with_id(uint32_t id);
/* The heading of the time on a CPU, where that stands beside waits. */
const struct function *wait_frame_running(void);

/* From 0 for such a frame, and WAIT_FRAME_COUNT or more for any other function. */
static inline uint32_t wait_frame_index(uint32_t id)
{
	return UINT32_MAX - id;
}
