#include "model/wait_frames.h"

#include "model/thread_states.h"
#include "model/wait_reasons.h"

enum wait_frame {
	FRAME_RUNNING,
	FRAME_LOCK,
	FRAME_THREAD,
	FRAME_TIMER,
	FRAME_SOCKET,
	FRAME_PIPE,
	FRAME_TERMINAL,
	FRAME_DISK,
	FRAME_CHILD,
	FRAME_SIGNAL,
	FRAME_EVENT,
	FRAME_WORK,
	FRAME_READ,
	FRAME_WRITE,
	FRAME_MEMORY,
};

static const struct image nowhere = { 0, IMAGE_NONE, "", "", "", "" };

#define FRAME(index, text, meaning)                                                                \
	[index] = { UINT32_MAX - (index), .flags = FUNCTION_MARKER,                                \
		    .name = (text),	  .note = (meaning),                                       \
		    .file = "",		  .image = &nowhere }

static const struct function frames[WAIT_FRAME_COUNT] = {
	FRAME(FRAME_RUNNING, "[running]", "The thread is on a CPU."),
	FRAME(FRAME_LOCK, "[waiting for a lock]",
	      "Another thread or process holds a lock that this one wants."),
	FRAME(FRAME_THREAD, "[waiting for another thread]",
	      "It waits on a condition variable, a semaphore or a futex, often for work."),
	FRAME(FRAME_TIMER, "[waiting for a timer]", "The thread has asked to sleep for a while."),
	FRAME(FRAME_SOCKET, "[waiting for a socket]",
	      "It waits to receive, to send, to connect or to accept a connection."),
	FRAME(FRAME_PIPE, "[waiting for a pipe]",
	      "It waits for the other end of a pipe to write or to read."),
	FRAME(FRAME_TERMINAL, "[waiting for a terminal]",
	      "It waits for typed input, or for a terminal to take its output."),
	FRAME(FRAME_DISK, "[waiting for the disk]",
	      "It waits for a read, a write or a sync of a file."),
	FRAME(FRAME_CHILD, "[waiting for a child]",
	      "It waits for a child process to end or to start its program."),
	FRAME(FRAME_SIGNAL, "[waiting for a signal]",
	      "The thread has nothing to do until a signal comes."),
	FRAME(FRAME_EVENT, "[waiting for sockets or events]",
	      "It is in epoll or poll, which wait for many sockets, pipes or timers at once."),
	FRAME(FRAME_WORK, "[waiting for work]", "This thread of the kernel has nothing to do."),
	FRAME(FRAME_READ, "[waiting to read]",
	      "It reads from something other than a socket, a pipe or a terminal."),
	FRAME(FRAME_WRITE, "[waiting to write]",
	      "It writes to something other than a socket, a pipe or a terminal."),
	FRAME(FRAME_MEMORY, "[waiting for memory]",
	      "It has touched a page of memory that was not ready."),
};

const struct function *wait_frame_of(const struct stack_figures *stack)
{
	static const enum wait_frame by_channel[] = {
		[CHANNEL_SOCKET] = FRAME_SOCKET,
		[CHANNEL_PIPE] = FRAME_PIPE,
		[CHANNEL_TERMINAL] = FRAME_TERMINAL,
		[CHANNEL_DISK] = FRAME_DISK,
	};
	static const enum wait_frame by_reason[REASON_COUNT] = {
		[REASON_LOCK] = FRAME_LOCK,	   [REASON_GIL] = FRAME_LOCK,
		[REASON_CONDITION] = FRAME_THREAD, [REASON_TIME] = FRAME_TIMER,
		[REASON_INPUT] = FRAME_READ,	   [REASON_OUTPUT] = FRAME_WRITE,
		[REASON_EVENTS] = FRAME_EVENT,	   [REASON_CHILD] = FRAME_CHILD,
		[REASON_SIGNAL] = FRAME_SIGNAL,	   [REASON_MEMORY] = FRAME_MEMORY,
	};
	enum thread_state state = thread_state_of(stack->frames[0]);

	if (state == THREAD_ON_DISK)
		return &frames[FRAME_DISK];
	if (state != THREAD_ASLEEP && state != THREAD_UNINTERRUPTIBLE)
		return stack->frames[0];

	enum wait_frame frame = by_reason[stack->reason];
	if (frame == FRAME_EVENT && stack->place && stack->place->image->kind == IMAGE_KERNEL &&
	    !(stack->frames[stack->count - 1]->flags & FUNCTION_MARKER))
		frame = FRAME_WORK;
	if (frame != FRAME_LOCK)
		frame = by_channel[wait_channel_of(stack)] ?: frame;
	return frame ? &frames[frame] : stack->frames[0];
}

const struct function *wait_frame_with_id(uint32_t id)
{
	return wait_frame_index(id) < WAIT_FRAME_COUNT ? &frames[wait_frame_index(id)] : NULL;
}

const struct function *wait_frame_running(void)
{
	return &frames[FRAME_RUNNING];
}
