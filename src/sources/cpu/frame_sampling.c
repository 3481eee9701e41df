#include "sources/cpu/frame_sampling.h"

#include "session/frame_readers.h"

#define WITHOUT_FRAMES "samples have no Python functions: "

struct loading {
	const struct scope_filter *filter;
	struct python_maps *python;
	struct frame_programs *programs;
	struct error error;
};

static void load(void *data)
{
	struct loading *loading = data;

	loading->programs = frame_programs_open(loading->filter, loading->python, &loading->error);
}

static void finish_loading(void *owner, void *data)
{
	struct frame_sampling *frames = owner;
	const struct loading *loading = data;

	frames->programs = loading->programs;
	if (!frames->programs)
		session_say(frames->session, MESSAGE_PROBLEM, WITHOUT_FRAMES "%s",
			    loading->error.message);
}

/* A tracepoint takes another kind of program, and runs it at each hit, sampled or not. */
static bool can_have_frames(const struct perf_event_attr *attr)
{
	return attr->sample_stack_user && attr->type != PERF_TYPE_TRACEPOINT;
}

bool frame_sampling_update(struct frame_sampling *frames)
{
	struct session *session = frames->session;
	const struct perf_set *set = frames->sampler->set;

	if (!session->readers->are_needed || !set || !set->attr.sample_stack_user ||
	    session->is_stopping)
		return false;
	if (!can_have_frames(&set->attr)) {
		if (!frames->has_told_of_tracepoint)
			session_say(session, MESSAGE_PROBLEM,
				    WITHOUT_FRAMES "a tracepoint has them only if every hit is "
						   "counted, without --period");
		frames->has_told_of_tracepoint = true;
		return false;
	}
	if (!frames->has_tried) {
		struct loading loading = { session->watch->roster.filter,
					   .python = &session->readers->python };

		frames->has_tried = true;
		jobs_submit(&session->jobs, &runtime_queue,
			    (struct job_plan){ xmemdup(&loading, sizeof(loading)), load, frames,
					       .finish = finish_loading });
	}
	return frames->programs && !frames->is_refused && !set->has_frames;
}

void frame_sampling_plan(const struct frame_sampling *frames, struct perf_recipe *recipe)
{
	if (!frames->programs || frames->is_refused || !can_have_frames(&recipe->attr))
		return;
	recipe->frames = frames->programs;
	recipe->frames_slot = frames->sampler->set && !frames->sampler->set->frames_slot;
}

void frame_sampling_follow(struct frame_sampling *frames, const struct error *failure)
{
	const struct perf_set *set = frames->sampler->set;

	if (!set || !frames->programs || frames->is_refused || !can_have_frames(&set->attr))
		return;
	if (set->has_frames) {
		frame_programs_keep_only(frames->programs, set);
	} else if (failure) {
		frames->is_refused = true;
		session_say(frames->session, MESSAGE_PROBLEM, WITHOUT_FRAMES "%s",
			    failure->message);
	}
}

void frame_sampling_free(struct frame_sampling *frames)
{
	frame_programs_close(frames->programs);
}
