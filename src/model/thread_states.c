#include "model/thread_states.h"

#include <string.h>

static const struct {
	const char *name, *note;
} states[THREAD_STATE_COUNT] = {
	[THREAD_ASLEEP] = { "[sleeping]",
			    "asleep until a timer, a lock, a socket or the like wakes it" },
	[THREAD_ON_DISK] = { "[disk wait]", "waiting for a disk; top counts this as iowait" },
	[THREAD_UNINTERRUPTIBLE] = { "[uninterruptible]",
				     "blocked in the kernel but not on a disk, as on a kernel "
				     "lock; ps shows this as state D" },
	[THREAD_STOPPED] = { "[stopped]", "stopped by a signal or a debugger" },
	[THREAD_WITHOUT_CPU] = { "[waiting for a CPU]",
				 "the thread is ready to run, but the CPUs are busy with others" },
	[THREAD_RUNNING] = { "running", "" },
	[THREAD_UNATTRIBUTED] = { "[unattributed]", "the thread was not followed for this time" },
};

const char *thread_state_name(enum thread_state state)
{
	return states[state].name;
}

uint32_t thread_state_emit(struct emitter *emitter, uint32_t stack, enum thread_state state)
{
	if (state == THREAD_RUNNING)
		return stack;
	return emit_stack(emitter, stack,
			  emit_marker_location(emitter, states[state].name, states[state].note));
}

enum thread_state thread_state_of(const struct function *leaf)
{
	for (enum thread_state state = 0;
	     leaf->flags & FUNCTION_MARKER && state < THREAD_STATE_COUNT; state++)
		if (!strcmp(leaf->name, states[state].name))
			return state;
	return THREAD_RUNNING;
}
