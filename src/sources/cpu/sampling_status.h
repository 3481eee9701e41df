/* The event's rate, and what the header and the reports say of the event. */
#pragma once

#include "sources/cpu/sampling.h"

/* The rate for a scope; 0 if the event is not sampled at a rate. */
uint32_t sampling_rate(const struct sampling *sampling, const struct scope *scope);
/* `problem` is NULL unless the event cannot be had. */
void sampling_publish(struct sampling *sampling, const char *problem);
/* Adds STATUS_SLICED or STATUS_LOSSY to the status, or takes them away. */
void sampling_qualify(struct sampling *sampling, uint32_t flags);
void sampling_fail(struct sampling *sampling, const struct error *error);
