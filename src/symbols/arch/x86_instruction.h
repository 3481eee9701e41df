/*
 * Splits x86-64 code into instructions and their fields. Capstone takes a hundred times as long,
 * and does not know the vector instructions that a JVM's intrinsics are made of.
 */
#pragma once

#include "base/cursor.h"

enum {
	X86_LONGEST_INSTRUCTION = 15,
	X86_ESCAPED = 0x100, /* in an opcode: it is not of the one-byte map */
};

/* As instructions number them, which is not DWARF's way. */
enum x86_register {
	X86_RAX = 0,
	X86_RDX = 2,
	X86_RBX = 3,
	X86_RSP = 4,
	X86_RBP = 5,
	X86_RDI = 7,
	X86_R13 = 13,
	X86_REGISTERS = 16,
	X86_NO_BASE = 0xff,
};

struct x86_instruction {
	uint16_t opcode; /* the low byte, plus X86_ESCAPED times the number of its map */
	uint8_t size;
	bool is_wide;	/* it works on 64 bits */
	bool is_memory; /* the operand is at `base` + `displacement`; or else it is `base` */
	uint8_t reg;	/* the other operand, or more of the opcode */
	uint8_t base;	/* X86_NO_BASE unless the address is that simple */
	int32_t displacement;
	int64_t immediate;
};

/* Returns false if the code ends first. Other bytes that are no instruction may pass for one. */
bool x86_instruction_decode(struct cursor code, struct x86_instruction *instruction);

static inline bool x86_instruction_is_call(const struct x86_instruction *instruction)
{
	return instruction->opcode == 0xe8 ||
	       (instruction->opcode == 0xff && instruction->reg % 8 == 2);
}
