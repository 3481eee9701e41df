/*
 * The machine code that V8 comes with. No symbol that survives stripping leads to it or to its
 * tables, so they are recognised in the file by their contents.
 */
#pragma once

#include "base/vec.h"

#include <gelf.h>

enum v8_role {
	V8_STUB,	/* any frame that it makes is typed */
	V8_FUNCTION,	/* a function of JavaScript's library, such as Array.prototype.map */
	V8_INTERPRETER, /* it builds or takes down the frame of an interpreted or baseline function
			 */
	V8_RESUMER,	/* it goes on in such a frame, after a deoptimisation or a throw */
	V8_HANDLER,	/* of one bytecode */
};

struct v8_builtin {
	uint32_t offset; /* in `code` */
	enum v8_role role;
	char *name;
};

enum {
	V8_OPERAND_SCALES = 3
};

/* The length of each bytecode: alone, and after each of the prefixes that widen its operands. */
struct v8_bytecode_sizes {
	unsigned count; /* 0 if they were not found */
	uint8_t by_scale[V8_OPERAND_SCALES][UINT8_MAX + 1];
};

struct v8_builtins {
	uint64_t address, file_offset; /* of `code`; the first is as linked */
	byte_vec code;
	VEC(struct v8_builtin) all; /* by offset */
	struct v8_bytecode_sizes bytecode_sizes;
};

/* Free them even if this fails. */
bool v8_builtins_read(struct v8_builtins *builtins, Elf *elf, int fd);
/* NULL if the offset is outside their code. */
const struct v8_builtin *v8_builtins_find(const struct v8_builtins *builtins, uint64_t offset);
void v8_builtins_free(struct v8_builtins *builtins);
