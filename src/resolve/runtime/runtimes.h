/* Language runtimes, which name the frames that are their own and add those that they keep apart.
 */
#pragma once

#include "resolve/address_space.h"
#include "resolve/context.h"
#include "resolve/runtime/script_names.h"
#include "resolve/runtime/stack_frame.h"

/* For the quick work that the first stacks of a runtime depend on. A session's start waits for it.
 */
extern const struct job_queue runtime_queue;

/* Code that a process has been seen to map or to run. */
struct seen_code {
	uint32_t pid, tid; /* a thread that is likely to be alive */
	const char *comm;
	const struct code_region *region; /* NULL at a fork */
};

/* What the resolver does for the runtimes. */
struct runtime_host {
	const struct resolve_context *context;
	void *owner;
	/* Has the stacks that had to wait woven again. */
	void (*retry)(void *owner);
	/* For a record with a `sleeper`: whether the thread has not run since. */
	bool (*still_sleeps)(void *owner, const struct record *record);
	struct file_names *files;
	struct script_names *names;
};

enum jit_readiness {
	JIT_LATER, /* its file is being loaded, or it is still starting */
	JIT_READY,
	JIT_NEVER,
};

/* A runtime is a file or folder here, and a row in runtimes.c. It needs `attach` and `release`. */
struct runtime_ops {
	/* Whether a program of this name is worth getting ready for, before any stack shows it. */
	bool (*is_likely)(const char *path);

	/* What it shares between processes, or NULL to take no part. Without this, the host. */
	void *(*open)(const struct runtime_host *host);
	/* A likely program is about to be run. */
	void (*expect)(void *shared, const char *path);
	/* About once a second. */
	void (*update_all)(void *shared);
	void (*close)(void *shared);

	/* Its state for the process, or NULL to be asked again about other code. */
	void *(*attach)(void *shared, const struct seen_code *code);
	/* The state of a child that has just been forked, or NULL to attach later. */
	void *(*fork)(void *state, const struct seen_code *child);
	/* More code of a process that it has attached to. */
	void (*see)(void *state, const struct seen_code *code);
	/*
	 * Unwinds a frame of a copied stack, and notes the words that `weave` will need. What it
	 * declines is left as it was. A runtime that has this reads its process's memory here and
	 * in `weave`, under process_memory_guard().
	 */
	enum step_result (*step)(void *state, const struct record *record,
				 struct runtime_step *step);
	/* With `step`: fills in what BPF needs to take the same steps. It may read memory too. */
	enum jit_readiness (*describe)(void *state, struct jit_program *program);
	/* Adds and removes frames. Returns false, having changed nothing, if the stack must wait.
	 */
	bool (*weave)(void *state, struct user_frames *stack);
	/* The location of any user frame of the process, or 0 to leave it to others. */
	uint32_t (*locate)(void *state, struct raw_frame frame);
	/* About once a second. Returns whether a job is using the state. */
	bool (*update)(void *state, bool has_program_gone);
	void (*release)(void *state);
};

/* Start with `host` set and the rest zero. */
struct runtimes {
	struct runtime_host host;
	VEC(void *) shared; /* by row of the table, once they have been opened */
	/* Each has the runtimes of one program of one process. NULL stands for none. */
	VEC(struct process_runtimes *) all;
	VEC(struct process_runtimes *) undescribed; /* BPF is yet to be told of these */
	struct map by_jit_key; /* the one of them all that speaks to BPF for each */
	bool has_told_of_refusal;
	uint64_t last_haste; /* when a process whose memory must be read soon was last active */
};

/* For the first time that a runtime forgets a process's code, of which it keeps so many bytes. */
void runtime_host_tell_of_forgetting(const struct runtime_host *host, uint32_t pid, size_t limit);

bool runtimes_are_likely(const char *path);
/* Has them get ready for a program. Returns whether BPF must read its frames at each sample. */
bool runtimes_expect(struct runtimes *runtimes, const char *path);
/* Offers the code to each runtime. A new set is owned by `runtimes`. */
void runtimes_offer(struct runtimes *runtimes, struct process_runtimes **own,
		    const struct seen_code *code);
/* Those that a forked child gets from `parent`. */
struct process_runtimes *runtimes_fork(struct runtimes *runtimes,
				       const struct process_runtimes *parent,
				       const struct seen_code *child);
struct process_runtimes *runtimes_share(struct process_runtimes *own);
void runtimes_unshare(struct process_runtimes *own);
/* Whether its stacks are named from its memory, and so the sooner the better. */
bool runtimes_read_memory(const struct process_runtimes *own);
enum step_result runtimes_step(const struct process_runtimes *own, const struct record *record,
			       struct runtime_step *step);
/* Returns false if the stack must wait. */
bool runtimes_weave(const struct process_runtimes *own, struct user_frames *stack);
/* 0 unless one of them takes the frame. */
uint32_t runtimes_locate(const struct process_runtimes *own, struct raw_frame frame);
/* Tells BPF, if it walks stacks, of the runtimes that have become ready. */
void runtimes_describe(struct runtimes *runtimes);
/* Whether BPF has been told. Before that it could only guess its way through their code. */
bool runtimes_are_described(const struct process_runtimes *own);
/* Also releases those that nobody needs any more. */
void runtimes_update(struct runtimes *runtimes);
void runtimes_free(struct runtimes *runtimes);
