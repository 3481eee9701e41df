/* What the header and the reports say of the event. */
#pragma once

#include "engine/sampling.h"

/* `problem` is NULL unless the event cannot be had. */
void sampling_publish(struct sampling *sampling, const char *problem);
/* Adds STATUS_SLICED or STATUS_LOSSY to the status, or takes them away. */
void sampling_qualify(struct sampling *sampling, uint32_t flags);
void sampling_fail(struct sampling *sampling, const struct error *error);
