#include "symbols/arch/disassembly.h"

#include "symbols/arch/capstone_library.h"

#include <elf.h>

static const struct {
	unsigned machine;
	cs_arch architecture;
	cs_mode mode;
} processors[] = {
	{ EM_X86_64, CS_ARCH_X86, CS_MODE_64 },
	{ EM_386, CS_ARCH_X86, CS_MODE_32 },
	{ EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM },
};

static uint64_t branch_target(csh capstone, cs_arch architecture, const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	const cs_arm64 *arm64 = &decoded->detail->arm64;

	/* Data has no details. */
	if (!decoded->id || !(cs.insn_group(capstone, decoded, CS_GRP_JUMP) ||
			      cs.insn_group(capstone, decoded, CS_GRP_CALL) ||
			      cs.insn_group(capstone, decoded, CS_GRP_BRANCH_RELATIVE)))
		return 0;
	if (architecture == CS_ARCH_X86)
		return x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM
			       ? (uint64_t)x86->operands[0].imm
			       : 0;
	return arm64->op_count && arm64->operands[arm64->op_count - 1].type == ARM64_OP_IMM
		       ? (uint64_t)arm64->operands[arm64->op_count - 1].imm
		       : 0;
}

instruction_vec disassemble(unsigned machine, const uint8_t *code, size_t size, uint64_t address,
			    struct error *error)
{
	instruction_vec instructions = { 0 };
	size_t kind = 0;
	csh capstone;

	while (kind < ARRAY_SIZE(processors) && processors[kind].machine != machine)
		kind++;
	if (kind == ARRAY_SIZE(processors) || !capstone_load(error) ||
	    cs.open(processors[kind].architecture, processors[kind].mode, &capstone) != CS_ERR_OK)
		return instructions;
	cs.option(capstone, CS_OPT_SKIPDATA, CS_OPT_ON);
	cs.option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
	/* As objdump, gdb and perf write it. */
	if (processors[kind].architecture == CS_ARCH_X86)
		cs.option(capstone, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);

	cs_insn *decoded = cs.malloc(capstone);
	while (decoded && cs.disasm_iter(capstone, &code, &size, &address, decoded))
		vec_push(&instructions,
			 { decoded->address,
			   branch_target(capstone, processors[kind].architecture, decoded),
			   *decoded->op_str
				   ? xasprintf("%-7s %s", decoded->mnemonic, decoded->op_str)
				   : xstrdup(decoded->mnemonic) });
	if (decoded)
		cs.free(decoded, 1);
	cs.close(&capstone);
	return instructions;
}
