/* Two profiles side by side. Their functions are matched by name, since addresses change. */
#pragma once

#include "base/text.h"
#include "model/profile.h"

/* pprof's CPU time is made of samples, and so can stand beside those of a recording. */
static inline enum weight_unit diff_unit(const struct status *sampling)
{
	return sampling->unit == UNIT_CPU_NS ? UNIT_SAMPLES : sampling->unit;
}

/* Whether a source was at work in both. */
static inline bool diff_can_compare(const struct status *one, const struct status *other)
{
	return one->state != STATE_OFF && one->state != STATE_FAILED && other->state != STATE_OFF &&
	       other->state != STATE_FAILED && !((one->flags ^ other->flags) & STATUS_FLAT) &&
	       diff_unit(one) == diff_unit(other);
}

/* The samples, graph and probes of `after`, with those of `before` as the baseline. It points into
 * neither. */
NEVER_NULL struct profile *diff_profiles(const struct profile *before, const struct profile *after,
					 text_list *notes);
