/* The programs that read a runtime's frames at each sample. */
#pragma once

#include "bpf_host/python_maps.h"
#include "bpf_host/scope_filter.h"
#include "linux/perf_set.h"

struct frame_programs {
	struct frames_bpf *object;
	int for_all, for_scope; /* the second also does the filter's work */
};

struct frame_programs *frame_programs_open(const struct scope_filter *filter,
					   struct python_maps *python, struct error *error);
void frame_programs_close(struct frame_programs *programs);
/* From now on the frames go into the rings of this set too. `slot` is 0 or 1. */
bool frame_programs_write_to(const struct frame_programs *programs, struct perf_set *set,
			     uint32_t slot, struct error *error);
/* And into no others. */
void frame_programs_keep_only(const struct frame_programs *programs, const struct perf_set *set);
