/* The numbers of x86-64. Include arch.h instead. */
#pragma once

#include <stdint.h>

/* DWARF's numbers. The column of the return address doubles as the program counter. */
enum {
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_IP = 16,
	REGISTER_LINK = REGISTER_IP, /* there is none */
	REGISTER_COUNT = 17
};

enum {
	/* How far the canonical frame address lies above the stack pointer on entry. */
	ENTRY_CFA_OFFSET = 8,
	HAS_LINK_REGISTER = 0,
	/* Whether a frame pointer also tells where the caller's stack pointer was. */
	FRAME_POINTER_GIVES_SP = 1,
	/* Where a signal's trampoline finds all registers, or 0 if its CFI says. */
	SIGNAL_REGISTERS_OFFSET = 0,
	/* Whether the place for a large result takes up the first argument register. */
	RESULT_ADDRESS_IS_ARGUMENT = 1,
	SAVED_REGISTERS_SIZE = 21 * 8, /* as BPF programs copy them */
	DIRECT_BRANCH_SIZE = 5,
	FAR_CONDITIONAL_JUMP_SIZE = 6,
	SHORT_JUMP_REACH = 128 + 2,
	SYSTEM_CALL_REGISTER = 0,
	PLT_STUB_SIZE = 16,
	PLT_HEADER_SIZE = 16,
	PLT_PUSH_OFFSET = 11, /* or 0, if a stub pushes nothing */
	/* Whether a counter can always interrupt code that has turned interrupts off. */
	COUNTERS_RAISE_NMI = 1,
	HIGHEST_PRECISION = 3, /* of precise_ip */
};

#define SYSTEM_CALL_PREFIX "__x64_sys_"
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_ELF_IRELATIVE R_X86_64_IRELATIVE

static inline uint64_t arch_code_address(uint64_t return_address)
{
	return return_address;
}
