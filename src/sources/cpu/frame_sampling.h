/* Has each sample bring a runtime's frames along, from when the scope first has a runtime. */
#pragma once

#include "bpf_host/frame_programs.h"
#include "session/scope_watch.h"

/* Start with the first two set and the rest zero. */
struct frame_sampling {
	struct session *session;
	struct scoped_events *sampler;
	struct frame_programs *programs; /* NULL until they are loaded */
	bool has_tried, is_refused, has_told_of_tracepoint;
};

/* Loads the programs if they are needed. Returns whether the sampler should be opened anew. */
bool frame_sampling_update(struct frame_sampling *frames);
/* Adds them to the sampler's recipe. */
void frame_sampling_plan(const struct frame_sampling *frames, struct perf_recipe *recipe);
/* When a new sampler has taken over, or has failed to. `failure` may be NULL. */
void frame_sampling_follow(struct frame_sampling *frames, const struct error *failure);
void frame_sampling_free(struct frame_sampling *frames);
