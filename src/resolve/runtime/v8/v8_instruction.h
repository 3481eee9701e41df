/*
 * Splits an instruction of x86-64 into its fields. Each sample in V8's code takes dozens of these,
 * for which a full disassembler is too slow.
 */
#pragma once

#include "base/cursor.h"

/* Registers have the numbers of the encoding, and not DWARF's. */
enum {
	X86_RSP = 4,
	X86_RBP = 5,
	X86_RDI = 7,
	X86_REGISTERS = 16,
	X86_NO_REGISTER = X86_REGISTERS,
};

enum {
	X86_ESCAPED = 0x100, /* added to an opcode that follows 0x0f */
	X86_VECTOR = 0x200,  /* stands for those of the further maps, and of AVX */
};

struct v8_instruction {
	unsigned opcode;
	bool is_wide;
	/* The register in the opcode or the ModRM byte. Some opcodes go on in its low 3 bits. */
	uint8_t reg;
	/* The other operand: a register, or memory at that register plus `displacement`. */
	uint8_t base;
	bool is_memory, is_indexed;
	int32_t displacement;
	int64_t immediate;
};

/* Moves past it. Returns false if the bytes end first. */
bool v8_instruction_decode(struct cursor *code, struct v8_instruction *instruction);
