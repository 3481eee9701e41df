/* Reads from outside what BPF could not. Neither stops the process, or waits long for it. */
#pragma once

#include "resolve/runtime/python/python_codes.h"

#include "base/vec.h"

/* What searches of one process have passed, so that each further one need not. It starts as zero.
 */
struct python_threads {
	struct map states;	/* by the thread's id */
	uint64_t id_to_pointer; /* the same for all threads */
};

/*
 * The stack of a thread that is asleep, as a struct python_stack and its frames. Its code is added
 * to `codes`. Empty if the process does not answer.
 */
u64_vec python_memory_stack(uint32_t tid, const struct python_program *program,
			    uint64_t thread_pointer, struct python_threads *threads,
			    struct python_codes *codes);
/* Adds the code object that is now at an address, and returns its id or 0. That pages it in. */
uint64_t python_memory_code(uint32_t tid, const struct python_program *program, uint64_t address,
			    struct python_codes *codes);
