/* The registers of the processors whose stacks a file may hold, whichever one functop runs on. */
#pragma once

#include "base/cursor.h"

enum {
	MOST_REGISTERS = 33,
	NO_SUCH_REGISTER = 0xff,
};

/* Registers go by DWARF's numbers. */
struct processor {
	unsigned machine; /* as in ELF */
	size_t word_size;
	uint8_t ip, sp;
	uint8_t fp;   /* if its frames are linked in one way; else NO_SUCH_REGISTER */
	uint8_t link; /* or NO_SUCH_REGISTER */
	uint8_t from_perf[MOST_REGISTERS];
};

/* As struct user_stack, for any of them. */
struct other_stack {
	const struct processor *processor;
	uint64_t registers[MOST_REGISTERS];
	uint64_t known; /* a bit a register */
	struct cursor bytes;
};

/* `architecture` is as uname gives it, and `is_narrow` means a 32-bit process. May be NULL. */
const struct processor *processor_named(const char *architecture, bool is_narrow);
/* `mask` says which of perf's registers there are. */
struct other_stack processor_stack(const struct processor *processor, uint64_t mask,
				   struct cursor registers, struct cursor bytes);
