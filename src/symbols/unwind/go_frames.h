/* How Go lays out its frames, and where its runtime changes stacks. */
#pragma once

#include "symbols/unwind/unwind_table.h"

enum go_frame_kind {
	GO_FRAME_PLAIN,
	GO_FRAME_ROOT,
	GO_FRAME_MOVES_SP,
	GO_FRAME_CHANGES_STACKS, /* and comes back to its caller's */
};

/* `flags` are those of the function in .gopclntab. */
enum go_frame_kind go_frame_kind_of(const char *name, uint8_t flags);
/* For the instructions at which the frame has `size` bytes. */
struct unwind_row go_frame_row(enum go_frame_kind kind, uint64_t size);
