/*
 * Counts by stack, with no stack-id map, whose buckets collide. A stack is known by its hash, and
 * goes into the ring only if that is new.
 */
#pragma once

#include "python_pool.h"
#include "scope.h"
#include "walk.h"

enum {
	/* The ring takes only records whose size is a constant, so they come in three. */
	SMALL_RECORD = 32 * 8,
	MEDIUM_RECORD = 2048,
	LARGE_RECORD = COUNTS_USER_FRAMES * 8,
	LEAST_CREDIT = 4096,
};

MAP(counts, HASH, COUNTS_MAX_STACKS, __u64, struct stack_count, 0);
GROWING_MAP(buckets, COUNTS_MAX_BUCKETS, struct count_bucket, __u64);
RING(new_stacks, COUNTS_RING_SIZE);

struct hit {
	__u64 process; /* unlike its pid, never used again */
	__u32 pid, tid, probe_serial;
	__u16 site_index; /* of a probe */
	__u16 frames;	  /* that have been walked for it */
	__u64 key;
};

enum standing {
	IGNORED,
	OUTSIDER,
	COUNTED
};

static __always_inline void name_thread(struct hit *hit, struct task_struct *task)
{
	hit->process = process_of(task);
	hit->pid = process_number_of(task);
	hit->tid = settings.own_level ? number_of(task) : FIELD(task->pid);
}

/* A quick look, by a tracepoint's argument. If it says no, meet_thread() must decide. */
static __always_inline bool is_plain_outsider(const struct task_struct *task)
{
	const struct scope_settings *scope = element(&scope_settings, 0);

	return scope && !(scope->is_whole_system || scope->most_newcomers || settings.own_level) &&
	       !is_listed(scope, task->tgid);
}

static __always_inline enum standing meet_thread(struct hit *hit, struct task_struct *task,
						 __u32 cpu)
{
	const struct scope_settings *scope = element(&scope_settings, 0);

	name_thread(hit, task);
	if (!scope || hit->pid == scope->own_pid || settings.ignored_cpus[cpu % COUNTS_MAX_CPUS])
		return IGNORED;
	/* A process stays on the list when it is moved out. */
	if (scope->has_cgroup && !is_under_cgroup(read_kernel(&task), scope->cgroup_id))
		return OUTSIDER;
	return scope->is_whole_system || is_in_scope(scope, (__u64)task, hit->pid) ? COUNTED
										   : OUTSIDER;
}

/* For a hit in the kernel: a walk from where the task left user space, if it has any. */
static __always_inline struct walk *walk_from_kernel(bool is_in_kernel)
{
	struct walk *walk = take_walk(is_in_kernel);
	struct task_struct *task = current_task();

	if (walk && has_user_stack(task)) {
		walk->user_registers = &walk->saved;
		bpf_probe_read_kernel(&walk->saved, sizeof(walk->saved),
				      saved_user_registers(task));
		if (is_native(&walk->saved))
			walk->at = registers_of(&walk->saved);
	}
	return walk;
}

/* For a hit at a function's entry, or at a static probe. `return_address` is 0 if it is unread. */
static __always_inline struct walk *
walk_from_site(const struct pt_regs *user, const struct probe_site *site, __u64 return_address)
{
	struct walk *walk = take_walk(false);

	if (!walk)
		return NULL;
	walk->user_registers = user;
	if (site->roles & ROLE_STATIC) {
		walk->at = registers_of(user);
	} else {
		__u64 sp = SP_OF(user) + site->frame_size;

		walk->function = IP_OF(user);
		walk->at = registers_of_caller(user, sp, return_address);
		if (SHORTCUT(!return_address) &&
		    !begin_at_return_address(&walk->window, &walk->at.ip, user, sp))
			walk->at.ip = 0;
	}
	return walk;
}

/* `kernel` is the program's context if the hit is in the kernel, and else NULL. */
static __always_inline struct new_stack_record *begin_record(const struct hit *hit, void *kernel,
							     bool is_in_kernel, __u64 user_room)
{
	__u64 kernel_room = is_in_kernel ? sizeof(struct kernel_frames) : 0;
	struct new_stack_record *record = LOCKING(
		bpf_ringbuf_reserve(&new_stacks, sizeof(*record) + kernel_room + user_room, 0));

	if (!record)
		return NULL;
	*record = (struct new_stack_record){ hit->key, bpf_ktime_get_ns(), hit->pid,
					     hit->tid, hit->probe_serial,  is_in_kernel };
	bpf_get_current_comm(record->comm, sizeof(record->comm));
	if (is_in_kernel) {
		long size = bpf_get_stack(kernel, record + 1, sizeof(struct kernel_frames), 0);

		record->kernel_size = size > 0 ? (__u32)size : 0;
	}
	return record;
}

static __always_inline void *user_part_of(struct new_stack_record *record, bool is_in_kernel)
{
	return (char *)(record + 1) + (is_in_kernel ? sizeof(struct kernel_frames) : 0);
}

/* Returns whether there is one, and the ring had room for it. */
__noinline int send_python_stack(python_handle handle, __u64 key)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return false;
	walk->stack.key = key;
	return !LOCKING(bpf_ringbuf_output(&new_stacks, &walk->stack, python_stack_size(walk),
					   BPF_RB_NO_WAKEUP));
}

/* `walk` may be NULL. */
static __always_inline bool finish_record(const struct hit *hit, const struct walk *walk,
					  struct new_stack_record *record)
{
	if (try_set(&counts, &hit->key, zeros, BPF_NOEXIST)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return false;
	}
	record->label = walk ? walk->label : LABEL_NONE;
	record->has_python = walk && send_python_stack((python_handle)walk->python, hit->key);
	bpf_ringbuf_submit(record, 0);
	return true;
}

static __always_inline void send_frames(const struct hit *hit, const struct walk *walk,
					void *kernel, bool is_in_kernel, __u32 room)
{
	struct new_stack_record *record =
		begin_record(hit, kernel, is_in_kernel, room + sizeof(__u64));

	if (!record)
		return;
	bpf_probe_read_kernel(user_part_of(record, is_in_kernel), room + sizeof(__u64),
			      &walk->function);
	record->user_size = (walk->depth + 1) * sizeof(__u64);
	record->user_part =
		walk->outcome == USER_FRAMES_WHOLE ? USER_FRAMES_WHOLE : USER_FRAMES_CUT;
	finish_record(hit, walk, record);
}

/* Returns the size, or 0. Inlined, it may keep `size` on the stack, where Linux 5.10 loses its
 * bound. */
static __noinline __u64 copy_from_stack(void *into, __u64 sp, __u64 size, __u64 room)
{
	return size > room || bpf_probe_read_user(into, (__u32)size, (void *)sp) ? 0 : size;
}

/* A copy has a key to itself, since nobody knows yet which other hits share its stack. */
static __always_inline void send_copy(struct hit *hit, const struct walk *walk, void *kernel,
				      bool is_in_kernel, __u64 size, __u64 room)
{
	__u64 credit = room < LEAST_CREDIT ? LEAST_CREDIT : room;

	if ((__s64)settings.copy_credit < (__s64)credit)
		return;
	hit->key = fresh_key(bpf_get_current_task());

	struct new_stack_record *record =
		begin_record(hit, kernel, is_in_kernel, sizeof(struct pt_regs) + room);
	if (!record)
		return;

	struct pt_regs *registers = user_part_of(record, is_in_kernel);
	bpf_probe_read_kernel(registers, sizeof(*registers), walk->user_registers);
	size = copy_from_stack(registers + 1, SP_OF(registers), size, room);
	record->user_part = USER_STACK_COPY;
	record->user_size = (__u32)(sizeof(*registers) + size);
	record->credit = (__u32)credit;
	if (finish_record(hit, walk, record))
		add_to(&settings.copy_credit, -credit);
}

/* How much of the stack above `sp` is worth copying, and can be read. */
__noinline __u64 size_of_copy(__u64 sp)
{
	/* Above this, a main thread has only its arguments and environment. */
	const struct mm_struct *memory = current_memory();
	__u64 top = FIELD(memory->start_stack), word = 0;
	struct mapping stack = { 0 };

	if (top - sp > COUNTS_LARGEST_COPY)
		top = find_mapping(&stack, sp) ? sp + COUNTS_LARGEST_COPY
					       : stack.start + stack.size;
	for (__u64 page = 0; page < COUNTS_LARGEST_COPY >> PAGE_SHIFT; page++) {
		__u64 next = ((sp >> PAGE_SHIFT) + page + 1) << PAGE_SHIFT;

		if (next >= top)
			break;
		if (!read_user(&word, next))
			return next - sp;
	}
	return top - sp < COUNTS_LARGEST_COPY ? top - sp : COUNTS_LARGEST_COPY;
}

static __always_inline struct stack_count *count_of_copy(struct hit *hit, const struct walk *walk,
							 void *kernel, bool is_in_kernel)
{
	__u64 size = size_of_copy(read_kernel(&SP_OF(walk->user_registers)));

	if (size <= MEDIUM_RECORD)
		send_copy(hit, walk, kernel, is_in_kernel, size, MEDIUM_RECORD);
	else if (size <= LARGE_RECORD)
		send_copy(hit, walk, kernel, is_in_kernel, size, LARGE_RECORD);
	else
		send_copy(hit, walk, kernel, is_in_kernel, size, COUNTS_LARGEST_COPY);
	return bpf_map_lookup_elem(&counts, &hit->key);
}

__noinline __u64 hash_kernel_frames(__u32 walk_index, __u32 size)
{
	const struct walk *walk = element(&walks, walk_index);
	__u64 hash = 0;

	for (__u64 i = 0; walk && i < COUNTS_KERNEL_FRAMES && i * sizeof(__u64) < size; i++)
		hash = mix(hash, walk->kernel.frames[i]);
	return hash;
}

/* The size of the kernel's frames up to the way in of an interrupt, or 0 if they are in none. */
__noinline __u32 size_of_interrupt(__u32 walk_index, __u32 size)
{
	const struct walk *walk = element(&walks, walk_index);

	for (__u64 i = 0; walk && i < COUNTS_KERNEL_FRAMES && i * sizeof(__u64) < size; i++)
		if (walk->kernel.frames[i] - settings.interrupt_entries <
		    settings.interrupt_entries_size)
			return (__u32)((i + 1) * sizeof(__u64));
	return 0;
}

/* An interrupt that ends a wait has nothing to do with the thread that it came upon. */
static __always_inline void read_kernel_frames(struct hit *hit, struct walk *walk, void *kernel,
					       bool is_waker)
{
	long got = bpf_get_stack(kernel, &walk->kernel, sizeof(walk->kernel), 0);
	__u32 size = got > 0 ? (__u32)got : 0;
	__u32 interrupt = is_waker ? size_of_interrupt(walk->index, size) : 0;

	walk->kernel_hash = hash_kernel_frames(walk->index, interrupt ?: size);
	if (interrupt) {
		walk->user_registers = NULL;
		walk->at.ip = hit->process = hit->pid = hit->tid = 0;
	}
}

enum hit_place {
	IN_USER_CODE,
	IN_KERNEL,
	IN_WAKER, /* in the kernel too */
};

/* Sets the hit's key. NULL if the stack has no count yet. */
static __always_inline struct stack_count *count_by_hash(struct hit *hit, const struct walk *walk,
							 __u64 user_hash, bool is_by_thread)
{
	__u64 key = mix(
		mix(hit->process, (__u64)(is_by_thread ? hit->tid : 0) << 32 | hit->probe_serial),
		walk->function + walk->label + walk->kernel_hash);

	if (walk->python != NO_PYTHON_WALK)
		key += python_stack_hash((python_handle)walk->python);
	hit->key = mix(key, user_hash) | COUNTS_STACK_KEY;
	return bpf_map_lookup_elem(&counts, &hit->key);
}

static __always_inline struct stack_count *find_count(struct hit *hit, struct walk *walk,
						      void *kernel, enum hit_place place,
						      bool is_by_thread)
{
	bool is_in_kernel = place != IN_USER_CODE;

	if (is_in_kernel)
		read_kernel_frames(hit, walk, kernel, place == IN_WAKER);
	walk->python = settings.has_python && walk->user_registers ? python_walk_in_pool()
								   : NO_PYTHON_WALK;
	hit->frames = SHORTCUT(walk->python == NO_PYTHON_WALK)
			      ? 0
			      : (__u16)python_frame_count((python_handle)walk->python);

	__u64 known = follow_trail(walk->index);
	struct stack_count *count = known ? count_by_hash(hit, walk, known, is_by_thread) : NULL;
	if (count)
		return count;

	walk_stack(walk);
	hit->key = 0;
	hit->frames += (__u16)walk->depth;
	if (walk->outcome == USER_STACK_COPY)
		count = count_of_copy(hit, walk, kernel, is_in_kernel);
	count = count ?: count_by_hash(hit, walk, walk->hash, is_by_thread);
	if (count)
		return count;

	if (walk->depth <= SMALL_RECORD / 8)
		send_frames(hit, walk, kernel, is_in_kernel, SMALL_RECORD);
	else if (walk->depth <= MEDIUM_RECORD / 8)
		send_frames(hit, walk, kernel, is_in_kernel, MEDIUM_RECORD);
	else
		send_frames(hit, walk, kernel, is_in_kernel, LARGE_RECORD);
	return bpf_map_lookup_elem(&counts, &hit->key);
}

static __always_inline struct stack_count *count_of_last_resort(struct hit *hit)
{
	hit->key = hit->probe_serial;
	return bpf_map_lookup_elem(&counts, &hit->key);
}

/* Sets the hit's key too, and releases the walk. */
static __always_inline struct stack_count *count_of_stack(struct hit *hit, struct walk *walk,
							  void *kernel, enum hit_place place,
							  bool is_by_thread)
{
	struct stack_count *count =
		walk ? find_count(hit, walk, kernel, place, is_by_thread) : NULL;

	if (walk && walk->python != NO_PYTHON_WALK)
		python_release_walk((python_handle)walk->python);
	if (walk)
		release_walk(walk);
	return count ?: count_of_last_resort(hit);
}

/* Counts the current stack, whoever it belongs to, and returns its key. The hit has its serial. */
static __always_inline __u64 key_of_kernel_hit(struct hit *hit, void *context, enum hit_place place)
{
	name_thread(hit, current_task());

	struct stack_count *count =
		count_of_stack(hit, walk_from_kernel(true), context, place, place == IN_WAKER);
	if (count)
		add_to(&count->hits, 1);
	return hit->key;
}

__noinline __u64 value_bucket(__u64 value, __u32 is_signed, __u64 exact_below)
{
	bool is_negative = is_signed && (__s64)value < 0;
	__u64 magnitude = is_negative ? -value : value;

	if (magnitude < exact_below)
		return value;
	for (__u64 shift = 1; shift < 64; shift *= 2)
		magnitude |= magnitude >> shift;
	magnitude -= magnitude >> 1;
	return is_negative ? -magnitude : magnitude;
}

/* Rounded up to two significant digits. */
__noinline __u64 duration_bucket(__u64 duration)
{
	__u64 step = 1;

	for (__u64 digits = 0; digits < 14 && duration > 100 * step; digits++)
		step *= 10;
	return (duration + step - 1) / step * step;
}

/* Returns 1 if there was no room. */
__noinline __u64 add_to_bucket(__u64 stack, __u64 kind, __u64 value)
{
	__u64 *count = find_or_add(&buckets, &(struct count_bucket){ stack, kind, value });

	if (!settings.has_buckets)
		settings.has_buckets = true;
	if (count)
		add_to(count, 1);
	return !count;
}

static __always_inline void raise_to(__u64 *most, __u64 value)
{
	if (!try_raise(most, value))
		lose_update();
}

static __always_inline void count_duration(struct stack_count *count, __u64 stack, __u64 duration,
					   __u64 overhead)
{
	raise_to(&count->longest_time, duration);
	if (2 * overhead > duration)
		raise_to(&count->longest_rough, duration);
	add_to(&count->overhead, overhead);
	if (add_to_bucket(stack, BUCKET_DURATION, duration_bucket(duration)))
		add_to(&count->unbucketed, 1);
	add_to(&count->total_time, duration);
	add_to(&count->finished, 1);
}
