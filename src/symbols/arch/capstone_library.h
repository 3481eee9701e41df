/*
 * Capstone is loaded on first use. Its tables for all processors take over 3 MB once they are
 * relocated, and most sessions decode nothing.
 */
#pragma once

#include "base/error.h"

#include <capstone.h>

#define CAPSTONE_FUNCTIONS(EACH)                                                                   \
	EACH(open)                                                                                 \
	EACH(close)                                                                                \
	EACH(option) EACH(malloc) EACH(free) EACH(disasm_iter) EACH(insn_group) EACH(regs_access)

#define CAPSTONE_FIELD(name) __typeof__(cs_##name) *(name);

/* Without their prefix. They can be called once capstone_load() has succeeded. */
extern struct capstone_functions {
	CAPSTONE_FUNCTIONS(CAPSTONE_FIELD)
} cs;

/* From any thread. After a failure it tries again. */
bool capstone_load(struct error *error);
