/* The kernel's fields that we read, which libbpf finds by name, and what all programs use. */
#pragma once

#include "maps.h"

#include <bpf/bpf_core_read.h>

#ifndef MAY_SLEEP
#define MAY_SLEEP 0
#endif

#define BY_NAME __attribute__((preserve_access_index))

struct inode {
	__s64 i_size;
} BY_NAME;

struct file {
	struct inode *f_inode;
} BY_NAME;

struct mm_struct {
	struct {
		void *vdso;
	} BY_NAME context;
	unsigned long start_stack, exec_vm;
} BY_NAME;

/* Since Linux 6.4 this counts changes to the mappings. It has had two types. */
struct mm_struct___with_number {
	int mm_lock_seq;
} BY_NAME;

struct mm_struct___with_seqcount {
	struct {
		unsigned int sequence;
	} BY_NAME mm_lock_seq;
} BY_NAME;

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct mm_struct *vm_mm;
	struct file *vm_file;
} BY_NAME;

struct upid {
	int nr;
	void *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
} BY_NAME;

struct kernfs_node {
	__u64 id;
} BY_NAME;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} BY_NAME;

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
} BY_NAME;

struct css_set {
	struct cgroup *dfl_cgrp;
} BY_NAME;

struct task_struct {
	struct {
		__u32 cpu;
	} BY_NAME thread_info;
	unsigned int __state, flags; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
	unsigned int in_iowait : 1;
	int pid, tgid, on_cpu, exit_state;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	__u64 start_time, self_exec_id;
} BY_NAME;

struct perf_event {
	struct {
		__u64 config2;
	} BY_NAME attr;
} BY_NAME;

struct bpf_perf_event_data_kern {
	struct perf_event *event;
} BY_NAME;

struct bpf_iter_meta {
	struct seq_file *seq;
} BY_NAME;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} BY_NAME;

enum {
	PAGE_SHIFT = 12, /* of the smallest page that any kernel has */
	VM_EXEC = 0x4,
	PF_IO_WORKER = 0x10,
	PF_FORKNOEXEC = 0x40,
	PF_KTHREAD = 0x200000,
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_STOPPED = 0x4,
	TASK_TRACED = 0x8,
	TASK_DEAD = 0x80,
	TASK_WAKING = 0x200,
	TASK_NOLOAD = 0x400,
};

struct count_settings settings;
/* A new value for any map. It is the only constant, so the verifier checks that it is enough. */
static const __u64 zeros[256];

/* Returns false, for the caller to pass on. */
static __always_inline bool lose_update(void)
{
	__sync_fetch_and_add(&settings.lost_updates, 1);
	return false;
}

static __always_inline bool set_or_lose(void *map, const void *key, const void *value)
{
	return !try_set(map, key, value, BPF_ANY) || lose_update();
}

/* NULL if there is no room. */
static __always_inline void *find_or_add(void *map, const void *key)
{
	void *value = bpf_map_lookup_elem(map, key);
	int failure = value ? 0 : try_set(map, key, zeros, BPF_NOEXIST);

	return value || (failure && failure != -EEXIST) ? value : bpf_map_lookup_elem(map, key);
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = ((hash + 1) * 0x9e3779b97f4a7c15 ^ value) * 0xd6e8feb86659fd93;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 32;
}

/* For an address that may be wrong: it fails rather than bring a page into memory. */
static __always_inline bool peek_user(__u64 *word, __u64 address)
{
	return !bpf_probe_read_user(word, sizeof(*word), (void *)address);
}

/* Any page may be away for a while, because the kernel swaps it, moves it or samples its use. */
static __always_inline bool read_user(__u64 *word, __u64 address)
{
	return peek_user(word, address) ||
	       (MAY_SLEEP && !bpf_copy_from_user(word, sizeof(*word), (void *)address));
}

enum {
	WINDOW_SIZE = 512 /* it divides a page, so all of a window can be read or none */
};

/* A read of user memory costs nearly the same whatever its size, so a walk reads many frames'. */
struct stack_window {
	__u64 start;
	__u64 words[WINDOW_SIZE / 8];
};

static __always_inline bool read_stack(struct stack_window *window, __u64 *word, __u64 address,
				       bool is_guess)
{
	__u64 start = address & -(__u64)WINDOW_SIZE;

	if (address % 8)
		return peek_user(word, address);
	if (window->start != start) {
		window->start = ~0ULL;
		if (bpf_probe_read_user(window->words, WINDOW_SIZE, (void *)start))
			return !is_guess && read_user(word, address);
		window->start = start;
	}
	*word = window->words[address % WINDOW_SIZE / 8];
	return true;
}

/* Turns a pointer into a plain number, which the verifier lets us compute with. */
static __always_inline __u64 read_kernel(const void *address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

#ifdef __TARGET_ARCH_arm64
#include "arch_arm64.h"
#else
#include "arch_x86_64.h"
#endif
