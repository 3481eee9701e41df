/*
 * Asks the kernel for the name of one address at a time. A profile meets a few hundred of its
 * functions, and reading all of /proc/kallsyms would be the costliest part of a short session.
 */
#pragma once

#include "symbols/kernel_symbols.h"

struct kernel_lookup;

/* NULL without the privilege, or before Linux 5.16. It may wait while the kernel is patched. */
struct kernel_lookup *kernel_lookup_open(void);
void kernel_lookup_close(struct kernel_lookup *lookup);
/* Adds the function that holds the address, unless the kernel knows of none. It never waits. */
void kernel_lookup_learn(const struct kernel_lookup *lookup, uint64_t address,
			 struct kernel_symbols *known);
