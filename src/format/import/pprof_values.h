/* Which of the values of a pprof sample is shown, and what it means. */
#pragma once

#include "format/import/import.h"
#include "format/import/pprof_file.h"

#define NO_VALUE SIZE_MAX

struct pprof_values {
	enum weight_unit unit;
	size_t weight, count; /* indexes of values; the second says how many it stands for, or is
				 NO_VALUE */
	uint64_t scale;	      /* from the first to the unit */
	uint64_t period;      /* of CPU time without a count; or 0 */
};

/* Lists the file's types among the import's events, and announces the one that is shown, if any. */
struct pprof_values pprof_values_choose(struct import *import, const struct pprof_file *file);
/* Fills in all but the task and the stack. Returns false if it is too large. */
bool pprof_values_weigh(const struct pprof_values *choice, const u64_vec *values,
			struct sample *sample);
