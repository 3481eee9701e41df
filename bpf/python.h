/* Reads the Python frames of the current thread, if user space has described its program. */
#pragma once

#include "task.h"

typedef __u32 python_handle;
#define PYTHON_STEP __noinline
#include "python_walk.h"

enum {
	PYTHON_STEPS_AT_ONCE = 64,
	PYTHON_MARK_SETS = 1 << 14,
	PYTHON_MARKS_IN_A_SET = 4,
	PYTHON_HINTS = 1 << 13,
	PYTHON_LONGEST_START = 20 * 1000 * 1000, /* in nanoseconds of CPU time */
	PYTHON_ERA_SHIFT = 27,			 /* about 130 ms */
};

/* The ids that have been announced. One that is pushed out is merely announced again. */
struct python_marks {
	__u64 ids[PYTHON_MARKS_IN_A_SET];
};

/* `check` is the key xor the rest, so that a half-written entry matches nothing. */
struct python_kept_hint {
	__u64 check;
	struct python_hint hint;
};

MAP(python_programs, HASH, PYTHON_MAX_PROGRAMS, __u64, struct python_program, 0);
RING(python_codes, PYTHON_CODE_RING_SIZE);
MAP(python_marks, ARRAY, PYTHON_MARK_SETS, __u32, struct python_marks, 0);
MAP(python_hints, ARRAY, PYTHON_HINTS, __u32, struct python_kept_hint, 0);
/* The loader makes it as large as the number of CPUs asks for. */
MAP(python_walks, ARRAY, 1, __u32, struct python_walk, 0);

static __always_inline struct python_walk *python_walk_of(python_handle handle)
{
	return element(&python_walks, handle);
}

static __always_inline bool python_read(const struct python_walk *walk __attribute__((unused)),
					void *into, __u64 size, __u64 address)
{
	return !bpf_probe_read_user(into, size, (void *)address) ||
	       (MAY_SLEEP && !bpf_copy_from_user(into, size, (void *)address));
}

static __always_inline void python_saw_thread(struct python_walk *walk, __u64 id, __u64 state)
{
	(void)walk;
	(void)id;
	(void)state;
}

static __always_inline struct python_marks *python_marks_for(__u64 id)
{
	return element(&python_marks, id % PYTHON_MARK_SETS);
}

static __always_inline bool
python_is_announced(const struct python_walk *walk __attribute__((unused)), __u64 id)
{
	const struct python_marks *marks = python_marks_for(id);

	for (__u64 i = 0; marks && i < PYTHON_MARKS_IN_A_SET; i++)
		if (marks->ids[i] == id)
			return true;
	return false;
}

/* User space reads the ring when a stack has an id that it does not know. */
static __always_inline bool python_announce(struct python_walk *walk, __u64 size)
{
	size += sizeof(walk->code);
	barrier_var(size);
	if (size > sizeof(walk->code) + sizeof(walk->code_bytes) ||
	    LOCKING(bpf_ringbuf_output(&python_codes, &walk->code, size, BPF_RB_NO_WAKEUP)))
		return false;

	struct python_marks *marks = python_marks_for(walk->code.id);
	if (marks)
		marks->ids[bounded(bpf_get_prandom_u32(), PYTHON_MARKS_IN_A_SET)] = walk->code.id;
	return true;
}

/* As user space has described the current process. */
struct python_match {
	const struct python_program *program; /* NULL if it has not */
	__u64 exec, base;
};

/* A fork keeps the key of its exec, so a new worker is read from its birth. */
static __always_inline struct python_match python_match_current(void)
{
	const struct mm_struct *memory = current_memory();
	__u64 start = FIELD(memory->start_code), end = FIELD(memory->end_code);
	__u64 exec = current_exec(), key = exec;
	const struct python_program *program = bpf_map_lookup_elem(&python_programs, &key);

	if (program)
		return (struct python_match){ program, exec, 0 };
	key = python_key_of_file(start, end, FIELD(memory->end_data));
	return (struct python_match){ bpf_map_lookup_elem(&python_programs, &key), exec, start };
}

static __always_inline void python_adopt(struct python_walk *walk, struct python_match match)
{
	walk->program = *match.program;
	walk->program.runtime += match.base;
	walk->program.code_type += match.base;
	walk->salt = mix(match.exec, match.program->serial);
}

/* After python_adopt(). */
__noinline int python_begin_current(python_handle handle)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return 0;

	const struct task_struct *task = current_task();
	/* A child's new thread may have the thread pointer of one that its parent had. */
	__u64 key = walk->hint_key =
		mix(mix(walk->salt, FIELD(task->start_time)), bpf_get_current_pid_tgid());
	const struct python_kept_hint *kept = element(&python_hints, key % PYTHON_HINTS);
	if (kept)
		walk->hint = kept->hint;
	barrier();
	if (!kept || (kept->check ^ walk->hint.state ^ walk->hint.searched) != key)
		walk->hint = (struct python_hint){ 0 };

	/* A thread that is only starting may have its state in the list, and not its id in that. */
	bool is_starting = FIELD(task->se.sum_exec_runtime) < PYTHON_LONGEST_START;
	python_begin(handle, walk, thread_pointer_of(task),
		     is_starting ? 0 : bpf_ktime_get_ns() >> PYTHON_ERA_SHIFT);
	return 0;
}

/* In two loops, since the verifier follows each turn of a loop, but a function only once. */
__noinline int python_some_steps(python_handle handle)
{
	for (__u64 step = 0; step < PYTHON_STEPS_AT_ONCE; step++)
		if (!python_step(handle))
			return false;
	return true;
}

__noinline int python_keep_hint(python_handle handle)
{
	const struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return 0;

	struct python_kept_hint *kept = element(&python_hints, walk->hint_key % PYTHON_HINTS);
	if (kept)
		*kept = (struct python_kept_hint){ walk->stack.outcome == PYTHON_BROKEN
							   ? 0
							   : walk->hint_key ^ walk->hint.state ^
								     walk->hint.searched,
						   walk->hint };
	return 0;
}

/* After python_adopt(). */
static __always_inline void python_walk_current(python_handle handle)
{
	python_begin_current(handle);
	for (__u64 step = 0; step < PYTHON_MAX_STEPS && python_some_steps(handle);
	     step += PYTHON_STEPS_AT_ONCE)
		;
	python_keep_hint(handle);
}

/* Of `stack` and its frames. */
static __always_inline __u64 python_stack_size(const struct python_walk *walk)
{
	__u64 count = walk->count;

	barrier_var(count);
	return sizeof(walk->stack) +
	       (count < PYTHON_MAX_FRAMES ? count : PYTHON_MAX_FRAMES) * sizeof(walk->frames[0]);
}
