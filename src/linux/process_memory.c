#include "linux/process_memory.h"

#include "base/bounded_call.h"
#include "base/vec.h"

#include <errno.h>
#include <limits.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/uio.h>

enum guard_state {
	WORKING,
	READING,
	LEFT_BEHIND,
};

struct guarded_call {
	struct bounded_call base;
	void (*work)(void *context);
	void *context;
	_Atomic enum guard_state state;
	byte_vec landing; /* a read that was left behind must not write into anything shared */
	jmp_buf way_out;
};

struct gathering {
	struct process_memory *memory;
	struct memory_piece *pieces;
	size_t count;
};

/* The one that this thread is running, or NULL. */
static _Thread_local struct guarded_call *guard;

static void run_work(void *argument)
{
	guard = argument;
	if (!setjmp(guard->way_out))
		guard->work(guard->context);
	vec_free(&guard->landing);
	guard = NULL;
}

/* Anywhere but in a read, the work is using what is the caller's. */
static bool leave_in_read(void *argument)
{
	struct guarded_call *call = argument;
	enum guard_state expected = READING;

	return atomic_compare_exchange_strong(&call->state, &expected, LEFT_BEHIND);
}

/* Returns false if no thread is left for it. */
static bool run_guarded(void (*work)(void *context), void *context)
{
	while (bounded_call_count_stuck() < MOST_BOUNDED_CALLS) {
		struct guarded_call call = { { run_work, .cause = CAUSE_TASK(0),
					       .may_leave = leave_in_read },
					     work,
					     .context = context };

		if (bounded_call_run(&call.base, sizeof(call)))
			return true;
	}
	return false;
}

void process_memory_guard(void (*work)(void *context), void *context)
{
	if (guard || !run_guarded(work, context))
		work(context);
}

/* Returns how many bytes have come into the guard's landing. */
static size_t read_guarded(struct process_memory *memory, const struct iovec *theirs, size_t count,
			   size_t size)
{
	vec_reserve(&guard->landing, size + 1);

	const struct iovec ours = { guard->landing.items, size };
	pid_t pid = (pid_t)memory->pid;

	guard->base.cause = CAUSE_TASK(pid);
	guard->state = READING;

	ssize_t got = process_vm_readv(pid, &ours, 1, theirs, count, 0);
	if (atomic_exchange(&guard->state, WORKING) == LEFT_BEHIND)
		longjmp(guard->way_out, 1);
	if (got < 0 && (errno == EPERM || errno == ESRCH))
		memory->failure = errno;
	return (size_t)MAX(got, 0);
}

/* Returns how many of the first pieces it has read. */
static size_t read_some(struct process_memory *memory, struct memory_piece *pieces, size_t count)
{
	struct iovec theirs[IOV_MAX];
	size_t taken = 0, size = 0, done = 0;

	for (; taken < MIN(count, IOV_MAX) && pieces[taken].size <= LARGEST_MEMORY_READ - size;
	     size += pieces[taken++].size)
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
		theirs[taken] = (struct iovec){ (void *)(uintptr_t)pieces[taken].address,
						pieces[taken].size };

	size_t got = read_guarded(memory, theirs, taken, size);
	for (size_t at = 0; done < taken && pieces[done].size <= got - at;
	     at += pieces[done++].size) {
		if (pieces[done].size)
			memcpy(pieces[done].into, guard->landing.items + at, pieces[done].size);
		pieces[done].is_read = true;
	}
	return done;
}

static void gather(void *argument)
{
	const struct gathering *all = argument;
	struct process_memory *memory = all->memory;

	if (memory->failure == ETIMEDOUT || !memory->failure)
		memory->failure = bounded_call_is_stuck_on(CAUSE_TASK(memory->pid)) ? ETIMEDOUT : 0;
	for (size_t i = 0; i < all->count && !memory->failure;)
		i += read_some(memory, all->pieces + i, all->count - i) ?: 1;
}

void process_memory_gather(struct process_memory *memory, struct memory_piece *pieces, size_t count)
{
	struct gathering all = { memory, pieces, count };

	for (size_t i = 0; i < count; i++)
		pieces[i].is_read = false;
	if (guard)
		gather(&all);
	else if (!run_guarded(gather, &all))
		memory->failure = ETIMEDOUT;
}

bool process_memory_read(struct process_memory *memory, uint64_t address, void *into, size_t size)
{
	struct memory_piece piece = { address, into, .size = size };

	process_memory_gather(memory, &piece, 1);
	return piece.is_read;
}

uint64_t process_memory_number(struct process_memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return size <= sizeof(number) && process_memory_read(memory, address, &number, size)
		       ? number
		       : 0;
}

const char *process_memory_problem(const struct process_memory *memory)
{
	switch (memory->failure) {
	case EPERM:
		return "functop may not read its memory; that takes root, or CAP_SYS_PTRACE";
	case ESRCH:
		return "it ended before its memory could be read";
	case ETIMEDOUT:
		return "a read of its memory has not returned";
	default:
		return NULL;
	}
}
