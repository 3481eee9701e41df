/*
 * What is mapped at an address. The kernel is asked unless it says that nothing has changed, so
 * that the answer is right even in the instant after an exec, a fork or a dlopen.
 */
#pragma once

#include "atomics.h"
#include "task.h"

enum {
	KNOWN_MAPPINGS = 32,
	/* Mappings are remembered for at most 2^33 ns, about 9 s. */
	KNOWN_TIME_SHIFT = 33,
	/* A red-black tree of a million mappings is no deeper. */
	DEEPEST_TREE = 40,
};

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

MAP(known_mappings, LRU_HASH, IS_LEGACY ? 1 : 1024, __u64, struct known_mappings, 0);

static __always_inline __u64 time_of_writing(const struct inode *inode)
{
	const struct inode___older *older = (const void *)inode;

	if (bpf_core_field_exists(older->i_mtime))
		return PEEK(older->i_mtime.tv_sec) << 32 | PEEK(older->i_mtime.tv_nsec);
	if (bpf_core_field_exists(older->__i_mtime))
		return PEEK(older->__i_mtime.tv_sec) << 32 | PEEK(older->__i_mtime.tv_nsec);
	if (bpf_core_field_exists(inode->i_mtime_sec))
		return PEEK(inode->i_mtime_sec) << 32 | PEEK(inode->i_mtime_nsec);
	return 0;
}

/* The loader holds each file open, so that no other gets its inode. */
static __always_inline __u64 key_of_file(const struct file *file)
{
	const struct inode *inode = PEEK(file->f_inode);

	return mix(mix((__u64)inode, PEEK(inode->i_size)), time_of_writing(inode));
}

static __always_inline void describe_mapping(struct mapping *mapping,
					     const struct vm_area_struct *area)
{
	const struct file *file = FIELD(area->vm_file);
	const struct mm_struct *memory = FIELD(area->vm_mm);
	__u64 start = FIELD(area->vm_start);

	mapping->start = start;
	mapping->size = FIELD(area->vm_end) - start;
	mapping->bias = start - FIELD(area->vm_pgoff) * settings.page_size;
	mapping->flags = FIELD(area->vm_flags);
	mapping->file = 0;
	if (file) {
		mapping->file = key_of_file(file);
	} else if ((__u64)PEEK(memory->context.vdso) == start) {
		mapping->file = TABLE_VDSO_KEY;
		mapping->bias = start;
	} else if (start < FIELD(memory->end_code) &&
		   start + mapping->size > FIELD(memory->start_code)) {
		mapping->file = TABLE_MOVED_CODE_KEY;
	}
}

#if IS_LEGACY

/* Returns the struct vm_area_struct, or 0. */
__noinline __u64 search_tree(__u64 root, __u64 address)
{
	const struct rb_node *node = (void *)root;

	for (__u64 level = 0; node && level < DEEPEST_TREE; level++) {
		const struct vm_area_struct *area =
			(void *)node -
			bpf_core_field_offset(((struct vm_area_struct___with_tree *)node)->vm_rb);

		if (address >= PEEK(area->vm_end))
			node = PEEK(node->rb_right);
		else if (address < PEEK(area->vm_start))
			node = PEEK(node->rb_left);
		else
			return (__u64)area;
	}
	return 0;
}

/* Not inlined, so that its variables are off the stack during a search. */
static __noinline void note_mapping(struct mapping *mapping, const struct vm_area_struct *area)
{
	describe_mapping(mapping, area);
}

/* Odd while someone may be changing the tree. */
static __always_inline __u64 state_of_tree(const struct mm_struct___with_tree *memory)
{
	return PEEK(memory->vmacache_seqnum) << 1 |
	       (PEEK(memory->mmap_lock.count.counter) & RWSEM_WRITER_LOCKED);
}

/* We cannot take the tree's lock, so an answer counts only if nobody else had it. */
static __always_inline long find_mapping(struct mapping *mapping, __u64 address)
{
	const struct mm_struct___with_tree *memory = (const void *)current_memory();

	if (!bpf_core_field_exists(memory->mm_rb) || !bpf_core_field_exists(memory->mmap_lock))
		return -EOPNOTSUPP;

	__u64 before = state_of_tree(memory);
	const struct vm_area_struct *area =
		(void *)search_tree((__u64)PEEK(memory->mm_rb.rb_node), address);
	if (area)
		note_mapping(mapping, area);
	/* A whole insertion may fit between the two looks, and hide a mapping from one search. */
	else if (search_tree((__u64)PEEK(memory->mm_rb.rb_node), address))
		return -EBUSY;
	if (before % 2 || state_of_tree(memory) != before)
		return -EBUSY;
	return area ? 0 : -ENOENT;
}

#else

static long note_mapping(struct task_struct *task, struct vm_area_struct *area,
			 struct mapping **into)
{
	(void)task;
	describe_mapping(*into, area);
	return 0;
}

/* Fails with ENOENT if nothing is mapped there. */
static __always_inline long find_mapping(struct mapping *mapping, __u64 address)
{
	return bpf_find_vma(current_task(), address, note_mapping, &mapping, 0);
}

#endif

/* Changes with an exec. */
static __always_inline __u64 program_of(const struct task_struct *task)
{
	return process_of(task) + FIELD(task->self_exec_id) * 0x9e3779b97f4a7c15;
}

/* Changes whenever code may have gone. 0 if the kernel does not tell. */
static __always_inline __u64 version_of_mappings(void)
{
	const struct task_struct *task = current_task();
	const void *memory = FIELD(task->mm);
	const struct mm_struct___with_tree *oldest = memory;
	const struct mm_struct___with_number *older = memory;
	const struct mm_struct___with_seqcount *newer = memory;

	if (IS_LEGACY && bpf_core_field_exists(oldest->vmacache_seqnum))
		return mix(program_of(task), PEEK(oldest->vmacache_seqnum));
	if (bpf_core_field_exists(older->mm_lock_seq))
		return mix(program_of(task), FIELD(older->mm_lock_seq));
	if (bpf_core_field_exists(newer->mm_lock_seq.sequence))
		return mix(program_of(task), FIELD(newer->mm_lock_seq.sequence));
	return 0;
}

/* The key of the known mappings, which changes with the amount of code; or 0 if none are needed. */
static __always_inline __u32 current_space(void)
{
	const struct task_struct *task = current_task();

	if (IS_LEGACY)
		return 0;
	return (__u32)mix(program_of(task),
			  task->mm->exec_vm << 32 | bpf_ktime_get_ns() >> KNOWN_TIME_SHIFT);
}

static __always_inline long recall_mapping(struct mapping *mapping, __u64 space, __u64 address)
{
	if (IS_LEGACY)
		return find_mapping(mapping, address);

	struct known_mappings *known = space ? bpf_map_lookup_elem(&known_mappings, &space) : NULL;
	for (__u64 i = 0; known && i < KNOWN_MAPPINGS; i++) {
		if (address - known->mappings[i].start < known->mappings[i].size) {
			*mapping = known->mappings[i];
			return 0;
		}
	}

	long failure = find_mapping(mapping, address);
	if (!space || (failure && failure != -ENOENT))
		return failure;
	/* What is no code is remembered too, or it would take each hit's one look. */
	if (failure)
		*mapping = (struct mapping){ .start = address, .size = 1 };
	known = known ?: find_or_add(&known_mappings, &space);
	if (known) {
		volatile struct mapping *slot =
			&known->mappings[take_number(&known->count) % KNOWN_MAPPINGS];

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
