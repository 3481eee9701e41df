/*
 * Walks a user stack by the unwind tables. Mappings are asked of the kernel unless it says that
 * none has changed, so that they are right even in the instant after an exec, a fork or a dlopen.
 */
#pragma once

#include "kernel.h"

enum {
	RULE_CACHE_BITS = 14,
	BLOCK_SEARCH_STEPS = 17,
	ENTERED_MAPPINGS = 8,
	KNOWN_MAPPINGS = 32,
	MOST_WALKS = 1024,
	WALK_TRIES = 32,
	/* Mappings are remembered for at most 2^33 ns, about 9 s. */
	KNOWN_TIME_SHIFT = 33,
};

/* `check` is the key xor the rule, so that a half-written entry matches nothing. */
struct cached_rule {
	__u64 check, rule;
};

MAP(tables, HASH, TABLE_MAX_FILES, __u64, __u64, 0);
MAP(table_blocks, HASH, TABLE_MAX_BLOCKS, __u32, struct table_block, BPF_F_NO_PREALLOC);
MAP(rule_cache, ARRAY, 1 << RULE_CACHE_BITS, __u32, struct cached_rule, 0);

struct mapping {
	__u64 start, size;
	__u64 bias; /* from an offset in the file to an address */
	__u64 file; /* 0 for anonymous memory */
	__u64 flags, table;
};

/*
 * With interrupts off, as in the scheduler, the kernel looks up only one mapping a hit. So hits in
 * the kernel remember the code that they have found, and the first few of a process are copied.
 */
struct known_mappings {
	__u64 count;
	struct mapping mappings[KNOWN_MAPPINGS];
};

MAP(known_mappings, LRU_HASH, 1024, __u64, struct known_mappings, 0);

/* Too large for a program's stack. A hit takes one from a pool, and may be preempted with it. */
struct walk {
	__u64 is_taken;
	/* A function that has just been entered comes before `start`. */
	__u64 function;
	const struct pt_regs *user_registers;
	struct registers start, at;
	struct mapping code; /* the last that it entered */
	__u64 hash;
	__u32 outcome; /* enum new_stack_user_part */
	__u32 space;   /* the key of its known mappings, or 0 to remember none */
	__u64 version; /* of the mappings; while it holds, later walks keep `entered` */
	__u64 entered_count;
	struct mapping entered[ENTERED_MAPPINGS];
	struct stack_window window;
};

MAP(walks, ARRAY, MOST_WALKS, __u32, struct walk, 0);

static long note_mapping(struct task_struct *task, struct vm_area_struct *area,
			 struct mapping **into)
{
	struct mapping *mapping = *into;
	struct file *file = area->vm_file;

	(void)task;
	mapping->start = area->vm_start;
	mapping->size = area->vm_end - area->vm_start;
	mapping->bias = area->vm_start - area->vm_pgoff * settings.page_size;
	mapping->flags = area->vm_flags;
	mapping->file = 0;
	/* The loader holds each file open, so that no other gets its inode. */
	if (file) {
		mapping->file = mix(read_kernel(&file->f_inode), (__u64)file->f_inode->i_size);
	} else if (read_kernel(&area->vm_mm->context.vdso) == area->vm_start) {
		mapping->file = TABLE_VDSO_KEY;
		mapping->bias = area->vm_start;
	}
	return 0;
}

static __always_inline long find_mapping(struct mapping *mapping, __u64 address)
{
	return bpf_find_vma(bpf_get_current_task_btf(), address, note_mapping, &mapping, 0);
}

/* Changes with an exec. */
static __always_inline __u64 program_of(const struct task_struct *task)
{
	return mix(task->group_leader->start_time + (__u64)task->tgid, task->self_exec_id);
}

/* Changes with any mapping. 0 if the kernel does not tell. */
static __always_inline __u64 version_of_mappings(void)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct mm_struct___with_number *older = (const void *)task->mm;
	const struct mm_struct___with_seqcount *newer = (const void *)task->mm;

	if (bpf_core_field_exists(older->mm_lock_seq))
		return mix(program_of(task), (__u32)older->mm_lock_seq);
	if (bpf_core_field_exists(newer->mm_lock_seq.sequence))
		return mix(program_of(task), newer->mm_lock_seq.sequence);
	return 0;
}

/* Changes with the amount of code that is mapped. */
static __always_inline __u32 current_space(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return (__u32)mix(program_of(task),
			  task->mm->exec_vm << 32 | bpf_ktime_get_ns() >> KNOWN_TIME_SHIFT);
}

static __always_inline long recall_mapping(struct mapping *mapping, __u64 space, __u64 address)
{
	struct known_mappings *known = space ? bpf_map_lookup_elem(&known_mappings, &space) : NULL;

	for (int i = 0; known && i < KNOWN_MAPPINGS; i++) {
		if (address - known->mappings[i].start < known->mappings[i].size) {
			*mapping = known->mappings[i];
			return 0;
		}
	}

	long failure = find_mapping(mapping, address);
	if (!space || (failure && failure != -ENOENT))
		return failure;
	/* What is no code is remembered too, since a second walk must end as the first did. */
	if (failure)
		*mapping = (struct mapping){ .start = address, .size = 1 };
	known = known ?: find_or_add(&known_mappings, &space);
	if (known) {
		volatile struct mapping *slot =
			&known->mappings[__sync_fetch_and_add(&known->count, 1) % KNOWN_MAPPINGS];

		/* Another thread may be reading, and takes none without a size. */
		slot->size = 0;
		slot->start = mapping->start;
		slot->bias = mapping->bias;
		slot->file = mapping->file;
		slot->flags = mapping->flags;
		slot->size = mapping->size;
	}
	return 0;
}

/* Functions that are not static are verified once, rather than for each path that calls them. */
__noinline __u32 search_table(__u32 first, __u32 count, __u32 offset)
{
	for (int step = 0; step < BLOCK_SEARCH_STEPS && count > 1; step++) {
		const struct table_block *middle = element(&table_blocks, first + count / 2);

		if (middle && middle->offsets[0] <= offset) {
			first += count / 2;
			count -= count / 2;
		} else {
			count /= 2;
		}
	}
	return first;
}

__noinline __u64 search_block(__u32 number, __u32 offset)
{
	const struct table_block *block = element(&table_blocks, number);
	__u32 row = 0;

	if (!block || offset < block->offsets[0])
		return 0;
	for (__u32 step = TABLE_BLOCK_ROWS / 2; step; step /= 2)
		if (block->offsets[(row + step) % TABLE_BLOCK_ROWS] <= offset)
			row += step;
	return block->rules[row % TABLE_BLOCK_ROWS].bits;
}

static __always_inline __u64 find_rule(__u64 table, __u32 offset)
{
	__u64 key = TABLE_BLOCKS(table >> 32, offset);
	struct cached_rule *cached =
		element(&rule_cache, (key * 0x9e3779b97f4a7c15) >> (64 - RULE_CACHE_BITS));

	if (!cached || !(__u32)table)
		return 0;

	__u64 rule = *(volatile __u64 *)&cached->rule;
	if ((cached->check ^ rule) != key) {
		rule = search_block(search_table(table >> 32, (__u32)table, offset), offset);
		*cached = (struct cached_rule){ key ^ rule, rule };
	}
	return rule;
}

enum arrival {
	FOUND_CODE,
	FOUND_NO_CODE,
	FOUND_NO_TABLE
};

/* Stacks go back and forth between a program and its libraries. */
__noinline int reenter_mapping(struct walk *walk, __u64 address)
{
	for (__u64 i = 0; walk && i < ENTERED_MAPPINGS && i < walk->entered_count; i++) {
		if (address - walk->entered[i].start < walk->entered[i].size) {
			walk->code = walk->entered[i];
			walk->hash = mix(walk->hash, walk->code.file);
			return true;
		}
	}
	return false;
}

__noinline int enter_mapping(struct walk *walk, __u64 address)
{
	if (!walk)
		return FOUND_NO_CODE;

	long failure = recall_mapping(&walk->code, walk->space, address);
	if (failure == -ENOENT || (!failure && !(walk->code.flags & VM_EXEC)))
		return FOUND_NO_CODE;

	const __u64 *table = bpf_map_lookup_elem(&tables, &(__u64){ walk->code.file });
	/* Someone is changing the mappings, or this file's table has not come yet. */
	if (failure || (walk->code.file && !table))
		return FOUND_NO_TABLE;
	walk->code.table = table ? *table : 0;
	walk->hash = mix(walk->hash, walk->code.file);
	walk->entered[walk->entered_count++ % ENTERED_MAPPINGS] = walk->code;
	return FOUND_CODE;
}

/* Returns the frame's address, and moves on to its caller; at the end `ip` becomes 0. */
__noinline __u64 leave_frame(struct walk *walk, int arrival)
{
	if (!walk)
		return 0;

	__u64 address = walk->at.ip - walk->at.is_past;
	union table_rule rule = { .kind = arrival == FOUND_NO_TABLE ? RULE_NEEDS_COPY
								    : RULE_OPAQUE };
	bool goes_on = false;

	if (arrival == FOUND_CODE)
		rule.bits = find_rule(walk->code.table, (__u32)(address - walk->code.bias));
	if (rule.kind == RULE_END) {
		walk->outcome = USER_FRAMES_WHOLE;
	} else if (rule.kind == RULE_NEEDS_COPY) {
		walk->outcome = USER_STACK_COPY;
	} else if (rule.kind == RULE_SIGNAL) {
		/* A handler returns to the very start of its trampoline. */
		address = walk->at.ip;
		goes_on = step_over_signal(&walk->at);
	} else if (rule.kind != RULE_OPAQUE) {
		goes_on = step_by_rule(&walk->at, rule, &walk->window);
	}
	if (!goes_on)
		walk->at.ip = 0;
	address = arrival == FOUND_NO_CODE ? 0 : address;
	walk->hash = mix(walk->hash, address);
	return address;
}

static __always_inline __u64 walk_step(struct walk *walk)
{
	__u64 address = walk->at.ip - walk->at.is_past;
	bool is_entered =
		address - walk->code.start < walk->code.size || reenter_mapping(walk, address);

	return leave_frame(walk, is_entered ? FOUND_CODE : enter_mapping(walk, address));
}

struct frame_list {
	struct walk *walk;
	__u64 *frames;
	__u64 capacity;
};

static long walk_frame(__u64 index, struct frame_list *list)
{
	__u64 address = walk_step(list->walk);

	/* Linux 6.1 must see the bound on the very register that indexes. */
	barrier_var(index);
	if (list->frames && index < list->capacity)
		list->frames[index] = address;
	if (!list->walk->at.ip)
		return 1;
	return 0;
}

/* Each CPU tries its own first; they are apart, so as to share no cache line. */
__noinline __u32 take_walk_index(__u32 space)
{
	/* What comes from the known mappings may be out of date. */
	__u64 version = space ? 0 : version_of_mappings();

	for (int try = 0; try < WALK_TRIES; try++) {
		__u32 index =
			(try ? bpf_get_prandom_u32() : bpf_get_smp_processor_id() * 3) % MOST_WALKS;
		struct walk *walk = element(&walks, index);

		if (!walk || __sync_val_compare_and_swap(&walk->is_taken, 0, 1))
			continue;
		if (!version || version != walk->version)
			walk->entered_count = 0;
		walk->version = version;
		walk->space = space;
		walk->window.start = ~0ULL;
		walk->function = walk->start.ip = walk->code.size = 0;
		walk->user_registers = NULL;
		return index;
	}
	return MOST_WALKS;
}

/* NULL if all are taken. */
static __always_inline struct walk *take_walk(bool is_in_kernel)
{
	return element(&walks, take_walk_index(is_in_kernel ? current_space() : 0));
}

static __always_inline void release_walk(struct walk *walk)
{
	__sync_lock_test_and_set(&walk->is_taken, 0);
}

/*
 * Hashes the frames from the start out, and stores as many as fit. Returns how many there are. The
 * last is 0 if the walk ran into something that is not code.
 */
static __always_inline __u64 walk_stack(struct walk *walk, __u64 *frames, __u64 capacity)
{
	struct frame_list list = { walk, frames, capacity };

	walk->at = walk->start;
	walk->hash = walk->code.size = 0;
	walk->outcome = walk->user_registers ? USER_FRAMES_CUT : USER_FRAMES_WHOLE;
	return walk->at.ip ? (__u64)bpf_loop(COUNTS_USER_FRAMES, walk_frame, &list, 0) : 0;
}
