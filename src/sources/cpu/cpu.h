/* Samples the scope: by CPU time, or by whichever event has been put in its place. */
#pragma once

#include "linux/event_spec.h"
#include "session/source.h"

extern const struct source_ops cpu_source;
struct sampling;

struct sampled_event {
	struct event_spec spec;
	int program; /* that counts it in BPF; 0 if it is only sampled */
};

/* No sample of the old event is taken after this. */
void sampling_change_event(struct sampling *sampling, const struct sampled_event *event);
/* Takes the perf events out of action, or puts them back. So does a change of event. */
void sampling_hold(struct sampling *sampling, bool is_held);
/* Adds such flags as STATUS_SLICED to the status, or takes them away. */
void sampling_qualify(struct sampling *sampling, uint32_t flags);
void sampling_fail(struct sampling *sampling, const struct error *error);
bool sampling_has_failed(const struct sampling *sampling);
