/* The kernel's part of a stack, as locations. */
#pragma once

#include "linux/record.h"
#include "resolve/kernel_names.h"

/* Innermost first. `trims_tracepoints` leaves out the frames that only deliver a tracepoint. */
u32_vec kernel_frames_locate(struct kernel_names *kernel, const struct sample_record *sample,
			     bool trims_tracepoints);
