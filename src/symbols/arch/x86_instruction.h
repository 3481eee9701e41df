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

enum x86_opcode {
	X86_ADD_TO_OPERAND = 0x01,
	X86_ADD_TO_REGISTER = 0x03,
	X86_SUBTRACT_FROM_OPERAND = 0x29,
	X86_SUBTRACT_FROM_REGISTER = 0x2b,
	X86_PUSH = 0x50,
	X86_POP = 0x58,
	X86_PUSH_LONG = 0x68,
	X86_PUSH_SHORT = 0x6a,
	X86_BRANCH_SHORT = 0x70,
	X86_ARITHMETIC_LONG = 0x81,
	X86_ARITHMETIC_SHORT = 0x83,
	X86_TEST = 0x85,
	X86_MOVE_TO_OPERAND = 0x89,
	X86_MOVE_TO_REGISTER = 0x8b,
	X86_LOAD_ADDRESS = 0x8d,
	X86_POP_OPERAND = 0x8f,
	X86_PUSH_FLAGS = 0x9c,
	X86_POP_FLAGS = 0x9d,
	X86_RETURN_AND_POP = 0xc2,
	X86_RETURN = 0xc3,
	X86_LEAVE = 0xc9,
	X86_BREAKPOINT = 0xcc,
	X86_CALL = 0xe8,
	X86_JUMP_LONG = 0xe9,
	X86_JUMP_SHORT = 0xeb,
	X86_HALT = 0xf4,
	X86_INDIRECT = 0xff,
	X86_UNDEFINED = X86_ESCAPED + 0x0b,
	X86_BRANCH_LONG = X86_ESCAPED + 0x80,
};

/* In the `reg` of X86_ARITHMETIC_* and X86_INDIRECT. */
enum {
	X86_DOES_ADD = 0,
	X86_DOES_AND = 4,
	X86_DOES_SUBTRACT = 5,
	X86_DOES_COMPARE = 7,
	X86_DOES_CALL = 2,
	X86_DOES_JUMP = 4,
	X86_DOES_PUSH = 6,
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

static inline unsigned x86_dwarf_number(unsigned number)
{
	static const uint8_t first_eight[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return number < sizeof(first_eight) ? first_eight[number] : number;
}

/* Returns false if the code ends first. Other bytes that are no instruction may pass for one. */
bool x86_instruction_decode(struct cursor code, struct x86_instruction *instruction);

static inline bool x86_instruction_is_call(const struct x86_instruction *instruction)
{
	return instruction->opcode == X86_CALL ||
	       (instruction->opcode == X86_INDIRECT && instruction->reg % 8 == X86_DOES_CALL);
}

/* One that is always taken, to a fixed place. */
static inline bool x86_instruction_is_jump(const struct x86_instruction *instruction)
{
	return instruction->opcode == X86_JUMP_LONG || instruction->opcode == X86_JUMP_SHORT;
}

/* A jump on a condition. */
static inline bool x86_instruction_is_branch(const struct x86_instruction *instruction)
{
	return (instruction->opcode & ~15) == X86_BRANCH_SHORT ||
	       (instruction->opcode & ~15) == X86_BRANCH_LONG;
}
