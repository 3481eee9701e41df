/* The ways in which a profile misleads, each with its remedy. */
#pragma once

#include "base/text.h"
#include "model/snapshot.h"

/* Each is short enough for a line of the header. */
text_list cautions_of(const struct snapshot *snapshot);
/* Whether this kernel function turns interrupts on, and so is given the samples that were due. */
bool cautions_unmasks_interrupts(const struct function *function);
