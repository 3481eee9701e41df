#include "symbols/arch/arch.h"

#include <asm/perf_regs.h>
#include <dwarf.h>
#include <string.h>

enum {
	DWARF_RCX = 2,
	DWARF_RBX = 3,
	DWARF_R12 = 12,
	DWARF_R15 = 15
};

#define BIT(number) (UINT64_C(1) << (number))

const uint64_t arch_perf_registers =
	(BIT(PERF_REG_X86_IP + 1) - 1) | (BIT(PERF_REG_X86_R15 + 1) - BIT(PERF_REG_X86_R8));

void arch_registers_from_perf(const uint64_t *sampled, uint64_t registers[REGISTER_COUNT])
{
	/* perf's order is ax bx cx dx si di bp sp ip r8...r15. */
	static const uint8_t numbers[REGISTER_COUNT] = { 0, 3, 2,  1,  4,  5,  6,  7, 16,
							 8, 9, 10, 11, 12, 13, 14, 15 };

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers[numbers[i]] = sampled[i];
}

/* An NMI that finds the thread in the kernel gives -1 for all of these. */
uint64_t arch_unknown_registers(const uint64_t registers[REGISTER_COUNT])
{
	uint64_t common = registers[DWARF_RBX];

	for (size_t i = DWARF_R12; i <= DWARF_R15; i++)
		common &= registers[i];
	return common == UINT64_MAX ? BIT(DWARF_RBX) | (BIT(DWARF_R15 + 1) - BIT(DWARF_R12)) : 0;
}

bool arch_is_in_system_call(const uint64_t registers[REGISTER_COUNT])
{
	/* The syscall instruction leaves the return address in rcx. */
	return registers[DWARF_RCX] == registers[REGISTER_IP];
}

/* The target of an instruction that ends in a 32-bit displacement. */
static uint64_t relative_target(const uint8_t *code, size_t size, uint64_t address)
{
	int32_t displacement;

	memcpy(&displacement, code + size - sizeof(displacement), sizeof(displacement));
	return address + size + (uint64_t)(int64_t)displacement;
}

uint64_t arch_call_target(const uint8_t *code, uint64_t address)
{
	return code[0] == 0xe8 ? relative_target(code, DIRECT_BRANCH_SIZE, address) : 0;
}

uint64_t arch_jump_target(const uint8_t *code, uint64_t address)
{
	return code[0] == 0xe9 ? relative_target(code, DIRECT_BRANCH_SIZE, address) : 0;
}

uint64_t arch_far_conditional_target(const uint8_t *code, uint64_t address)
{
	return code[0] == 0x0f && code[1] >> 4 == 8
		       ? relative_target(code, FAR_CONDITIONAL_JUMP_SIZE, address)
		       : 0;
}

size_t arch_landing_pad_size(const uint8_t *code, size_t size)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };

	return size >= sizeof(endbr64) && !memcmp(code, endbr64, sizeof(endbr64)) ? sizeof(endbr64)
										  : 0;
}

uint64_t arch_plt_slot(const uint8_t *stub, size_t size, uint64_t address)
{
	enum {
		BND_PREFIX = 0xf2,
		INDIRECT_JUMP_SIZE = 6
	};
	size_t at = arch_landing_pad_size(stub, size);

	at += at < size && stub[at] == BND_PREFIX;
	if (at + INDIRECT_JUMP_SIZE > size || stub[at] != 0xff || stub[at + 1] != 0x25)
		return 0;
	return relative_target(stub, at + INDIRECT_JUMP_SIZE, address);
}

bool arch_plt_is_lazy(const uint8_t *code, size_t size)
{
	return size >= PLT_STUB_SIZE && code[0] == 0xff && code[1] == 0x35; /* push slot(%rip) */
}

unsigned arch_plt_push_offset(const uint8_t *expression, size_t size)
{
	/* rsp + 8 + ((rip & 15) >= OFFSET) * 8 */
	static const uint8_t before[] = { DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };
	static const uint8_t after[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };

	if (size != sizeof(before) + 1 + sizeof(after) ||
	    memcmp(expression, before, sizeof(before)) != 0 ||
	    memcmp(expression + sizeof(before) + 1, after, sizeof(after)) != 0)
		return 0;

	unsigned literal = expression[sizeof(before)];
	return literal > DW_OP_lit0 && literal <= DW_OP_lit15 ? literal - DW_OP_lit0 : 0;
}

void arch_flatten_vdso(UNUSED struct unwind_table *table, UNUSED const uint8_t *code,
		       UNUSED size_t size, UNUSED uint64_t address)
{
}
