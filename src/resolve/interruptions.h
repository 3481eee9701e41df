/* Tells a thread that ends a wait from a timer or a device that has only interrupted one. */
#pragma once

#include "resolve/kernel_names.h"

struct interruption {
	const char *name;   /* such as "[timer]"; NULL if the thread itself is at work */
	size_t frame_count; /* of the innermost frames, which are its own */
};

struct interruption interruption_in(struct kernel_names *names, struct numbers kernel_frames);
