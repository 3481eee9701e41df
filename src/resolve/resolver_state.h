/* What the parts of the resolver share. Others include resolver.h. */
#pragma once

#include "linux/stack_roots.h"
#include "resolve/file_names.h"
#include "resolve/kernel_names.h"
#include "resolve/known_stacks.h"
#include "resolve/process_table.h"
#include "resolve/recent_code.h"
#include "resolve/stack_needs.h"
#include "symbols/unwind/other_unwinder.h"

/* A record with a stack, and its process and the kernel as they were at that moment. */
struct pending_stack {
	struct record *record;
	uint32_t task;
	struct address_space *space;
	struct process_runtimes *runtimes;
	u32_vec kernel_locations; /* innermost first */
	unsigned doubts;	  /* how often it has been put back for a frame that had no name */
	uint64_t retry_at;	  /* after the last of those; or 0 */
};

/* Whoever counts stacks in BPF. It may be zero. */
struct stack_observer {
	void *context;
	void (*learnt_stack)(void *context, const struct record *record, uint32_t task,
			     uint32_t stack);
	/* A file has been mapped; or `is_needed`, since a stack had to be copied for want of it. */
	void (*saw_file)(void *context, const struct mapped_file *file, bool is_needed);
	/* As in struct runtime_host. */
	bool (*still_sleeps)(void *context, const struct record *record);
};

struct resolver {
	const struct resolve_context *context;
	struct process_table processes;
	struct kernel_names kernel;
	struct file_names files;
	struct script_names scripts;
	struct stack_observer observer;

	bool may_repeat; /* a thread may have two events, of which one must be ignored */
	bool wants_inlines;
	bool trims_tracepoints;
	struct stack_needs needs;

	size_t longest_kernel_chain; /* as the sysctl has it */
	struct unwinder unwinder;
	struct other_unwinder other_unwinder;
	struct stack_roots roots;
	struct pending_stack *current;
	code_piece_vec recent_code;
	u64_vec frames;
	struct user_frames user;
	u32_vec locations;
	struct known_stacks stacks;
	uint32_t unknown_location, uprobe_location;
	VEC(struct pending_stack) waiting; /* for a file to be loaded, or for resolver_catch_up() */
	size_t tried;			   /* how many of the first must go on waiting */
	size_t waiting_bytes;
	uint64_t next_retry; /* of those that were put back; or 0 */
};
