/* The numbers of arm64; constants_x86_64.h says what they mean. Include arch.h instead. */
#pragma once

#include <stdint.h>

enum {
	REGISTER_FP = 29,
	REGISTER_LINK = 30,
	REGISTER_SP = 31,
	REGISTER_IP = 32,
	REGISTER_COUNT = 33
};

enum {
	ENTRY_CFA_OFFSET = 0,
	HAS_LINK_REGISTER = 1,
	/* GCC puts a function's variables above its frame record. */
	FRAME_POINTER_GIVES_SP = 0,
	/* uc.uc_mcontext.regs in the kernel's struct rt_sigframe */
	SIGNAL_REGISTERS_OFFSET = 312,
	RESULT_ADDRESS_IS_ARGUMENT = 0,
	SAVED_REGISTERS_SIZE = 34 * 8,
	DIRECT_BRANCH_SIZE = 4,
	FAR_CONDITIONAL_JUMP_SIZE = 4,
	SHORT_JUMP_REACH = 0, /* operation_far_target() finds them all */
	SYSTEM_CALL_REGISTER = 8,
	PLT_STUB_SIZE = 16,
	PLT_HEADER_SIZE = 32,
	PLT_PUSH_OFFSET = 0,
	COUNTERS_RAISE_NMI = 0,
	HIGHEST_PRECISION = 0, /* its driver takes any precise_ip, and ignores it */
};

#define SYSTEM_CALL_PREFIX "__arm64_sys_"
#define ARCH_ELF_MACHINE EM_AARCH64
#define ARCH_ELF_IRELATIVE R_AARCH64_IRELATIVE

/* Takes off the signature of pointer authentication. Without that feature, xpaclri is a nop. */
static inline uint64_t arch_code_address(uint64_t return_address)
{
	register uint64_t link __asm__("x30") = return_address;

	__asm__("hint 7" : "+r"(link));
	return link;
}
