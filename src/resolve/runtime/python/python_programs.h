/* The programs that the reader in BPF knows of, and the stacks that it reads in them. */
#pragma once

#include "resolve/runtime/python/python_codes.h"
#include "resolve/runtime/python/python_interpreter.h"

/* One exec, shared by all its forks; or any exec of one file. */
struct watched_program {
	unsigned references;
	uint64_t key, bias;
	struct python_interpreter *interpreter;
	struct python_program described; /* as the reader has it */
	uint64_t old_serial;		 /* whose code is still kept, or 0 */
	struct map paged_in;		 /* by its address, the id of code that never moves; or 0 */
};

/* Start with `context` and `names.emitter` set and the rest zero. */
struct python_programs {
	const struct resolve_context *context;
	struct map by_key;
	struct map codes;   /* struct python_codes by serial */
	struct map threads; /* struct python_threads by pid, until the next update */
	uint64_t last_serial;
	struct script_names *names;
};

/* A new reference, or NULL. */
struct watched_program *python_programs_watch(struct python_programs *programs, uint64_t key,
					      struct python_interpreter *interpreter, uint64_t bias,
					      struct error *error);
void python_programs_release(struct python_programs *programs, struct watched_program *program);
/* About once a second: takes in new code, and lets go of what has piled up. */
void python_programs_update(struct python_programs *programs);
/* The stack of a thread that is asleep, in the form in which BPF would have read it. */
u64_vec python_programs_read_sleeper(struct python_programs *programs,
				     const struct watched_program *program,
				     const struct record *record);
/*
 * Fills in the locations and groups from a struct python_stack and its frames. Returns its outcome,
 * or PYTHON_NO_FRAMES if there is none. `program` is the process's own, or NULL.
 */
enum python_outcome python_programs_locate(struct python_programs *programs,
					   struct watched_program *program, uint32_t tid,
					   struct numbers words, struct python_frames *frames);
void python_programs_free(struct python_programs *programs);
