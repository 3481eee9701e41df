/* What a probe reads at an entry: the arguments that it keeps, and its expressions. */
#pragma once

#include "sources/probes/planned_function.h"

struct readings {
	struct reading {
		struct parameter start;
		struct probe_expression expression; /* all but its start */
	} sum, hist, tested, by;
	struct parameter arguments[PROBE_MAX_ARGUMENTS];
	uint32_t registers; /* a bit for each that they need */
};

/* Adds to the function's measures and notes, and sets its limit and the form of its key. */
bool probe_readings_plan(struct readings *readings, const struct probe_spec *spec,
			 struct planned_function *function, const struct target_entry *entry,
			 const struct signature *signature, struct error *error);
/* The site's `frame_size` must be set. */
void probe_readings_fill(const struct readings *readings, struct probe_site *site);

struct probe_operand parameter_operand(const struct parameter *parameter, uint32_t frame_size);

static inline bool parameter_is_signed(const struct parameter *parameter)
{
	return parameter->kind == VALUE_SIGNED || parameter->kind == VALUE_UNKNOWN;
}
