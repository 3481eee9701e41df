/* Language runtimes, which name the frames that are their own. */
#pragma once

#include "resolve/context.h"

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_RUNTIME, /* in code that a process has made for itself */
};

/* A frame before it has a location. */
struct raw_frame {
	enum frame_kind kind;
	uint64_t address;	   /* as linked, in a native frame */
	struct sampled_file *file; /* may be NULL */
};

/* Code that a process has been seen to map or to run. */
struct seen_code {
	uint32_t pid, tid; /* a thread that is likely to be alive */
	const char *comm;
	const char *path; /* "" outside any file */
};

/* A runtime is a file in this folder, and a row of the table in runtimes.c. */
struct runtime_ops {
	/* Its state for the process, or NULL to be asked again about other code. */
	void *(*attach)(const struct resolve_context *context, const struct seen_code *code);
	/* The location of any user frame of the process, or 0 to leave it to others. */
	uint32_t (*locate)(void *state, struct raw_frame frame);
	/* About once a second. Returns whether a job is using the state. */
	bool (*update)(void *state, bool has_program_gone);
	void (*release)(void *state);
	/* The state of a child that has just been forked, or NULL to attach later. May be NULL. */
	void *(*fork)(void *state, const struct seen_code *child);
};

/* Each has the runtimes of one program of one process. NULL stands for none. */
typedef VEC(struct process_runtimes *) process_runtimes_vec;

/* Offers the code to each runtime that `*own` lacks. A new set is added to `all`, which owns it. */
void runtimes_attach(process_runtimes_vec *all, struct process_runtimes **own,
		     const struct resolve_context *context, const struct seen_code *code);
/* Those that a forked child gets from `parent`, added to `all`. */
struct process_runtimes *runtimes_fork(process_runtimes_vec *all,
				       const struct process_runtimes *parent,
				       const struct seen_code *child);
struct process_runtimes *runtimes_share(struct process_runtimes *own);
void runtimes_unshare(struct process_runtimes *own);
/* 0 unless one of them takes the frame. */
uint32_t runtimes_locate(const struct process_runtimes *own, struct raw_frame frame);
/* Also releases those that nobody needs any more. */
void runtimes_update(process_runtimes_vec *all);
void runtimes_free(process_runtimes_vec *all);
