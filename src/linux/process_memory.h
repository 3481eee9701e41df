/*
 * Reads the memory of a running process, without stopping it.
 *
 * A read may never return, if the process holds a lock or its page is on a server that has gone.
 * Its caller is then left behind, and the work is done again with reads that fail at once. So
 * whatever others can see must be in order at each read: finish an entry before it goes in a table.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No single read may be larger. */
#define LARGEST_MEMORY_READ ((size_t)4 << 20)

/* Start with `pid` set and the rest zero. */
struct process_memory {
	uint32_t pid;
	/* Why it cannot be read at all: EPERM, ESRCH if it has gone, or ETIMEDOUT. Else 0. */
	int failure;
};

struct memory_piece {
	uint64_t address;
	void *into;
	size_t size;
	bool is_read;
};

/*
 * Runs `work` on another thread and waits for it, so that its reads need no such hand-over each.
 * It is started again whenever one is left behind, and must go on from where it was.
 */
void process_memory_guard(void (*work)(void *context), void *context);

/* All or nothing. Under a guard it takes a microsecond or two, and else far longer. */
bool process_memory_read(struct process_memory *memory, uint64_t address, void *into, size_t size);
/* Any number of pieces, in as few system calls as possible. Sets `is_read` of each. */
void process_memory_gather(struct process_memory *memory, struct memory_piece *pieces,
			   size_t count);
/* A number of 1 to 8 bytes, or 0 if it cannot be read. */
uint64_t process_memory_number(struct process_memory *memory, uint64_t address, size_t size);
/* Says why, as the end of a sentence, if `failure` is set; else NULL. */
const char *process_memory_problem(const struct process_memory *memory);
