/*
 * The kernel's fields that we read, which libbpf finds by name. Kernels differ in their sizes, so
 * each is read through FIELD() or PEEK(), and each number is unsigned: libbpf resizes no other.
 * A name with three underscores is another kernel's version of the same type.
 */
#pragma once

#include "build.h"
#include "maps.h"

#include <bpf/bpf_core_read.h>

#define BY_NAME __attribute__((preserve_access_index))

/* A field behind any pointer, or 0 if that cannot be read. */
#define PEEK(field)                                                                                \
	({                                                                                         \
		__u64 peeked = 0;                                                                  \
		bpf_probe_read_kernel(&peeked, bpf_core_field_size(field), &(field));              \
		(typeof(field))peeked;                                                             \
	})

/* A field behind a pointer whose type the verifier knows, as it never does in Linux 5.10. */
#if IS_LEGACY
#define FIELD(field) PEEK(field)
#else
#define FIELD(field) (field)
#endif

struct timespec64 {
	__u64 tv_sec, tv_nsec;
} BY_NAME;

struct inode {
	__u64 i_size, i_mtime_sec;
	__u32 i_mtime_nsec;
} BY_NAME;

/* Before Linux 6.7 and 6.11. */
struct inode___older {
	struct timespec64 i_mtime, __i_mtime; /* NOLINT(bugprone-reserved-identifier) */
} BY_NAME;

struct file {
	struct inode *f_inode;
} BY_NAME;

struct mm_struct {
	struct {
		void *vdso;
	} BY_NAME context;
	unsigned long start_code, end_code, end_data, start_stack, exec_vm;
} BY_NAME;

/* Since Linux 6.4 this counts changes to the mappings. It has had two types. */
struct mm_struct___with_number {
	unsigned int mm_lock_seq;
} BY_NAME;

struct mm_struct___with_seqcount {
	struct {
		unsigned int sequence;
	} BY_NAME mm_lock_seq;
} BY_NAME;

struct rb_node {
	struct rb_node *rb_left, *rb_right;
} BY_NAME;

/* Before Linux 6.1. */
struct mm_struct___with_tree {
	struct {
		struct rb_node *rb_node;
	} BY_NAME mm_rb;
	struct {
		struct {
			__u64 counter;
		} BY_NAME count;
	} BY_NAME mmap_lock;
	__u64 vmacache_seqnum; /* it counts the removals of mappings */
} BY_NAME;

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct mm_struct *vm_mm;
	struct file *vm_file;
} BY_NAME;

struct vm_area_struct___with_tree {
	struct rb_node vm_rb;
} BY_NAME;

struct upid {
	unsigned int nr;
	void *ns;
} BY_NAME;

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

struct sched_entity {
	__u64 sum_exec_runtime;
} BY_NAME;

struct thread_struct {
#ifdef __TARGET_ARCH_arm64
	struct {
		unsigned long tp_value;
	} BY_NAME uw;
#else
	unsigned long fsbase;
#endif
} BY_NAME;

struct task_struct {
	struct {
		__u32 cpu;
	} BY_NAME thread_info;
	unsigned int __state, flags; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
	unsigned int in_iowait : 1;
	unsigned int pid, tgid, on_cpu, exit_state;
	void *stack;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	__u64 start_time, self_exec_id, nivcsw;
	struct sched_entity se;
	struct thread_struct thread;
} BY_NAME;

/* Before Linux 5.14 and 5.16. */
struct task_struct___older {
	unsigned long state;
	unsigned int cpu;
} BY_NAME;

/* On arm64 it is longer than the part that we know. */
struct pt_regs___whole {
	__u64 sp;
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
	RWSEM_WRITER_LOCKED = 0x1,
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
