#include "symbols/disassembly.h"

#include "symbols/arch.h"

#include <capstone.h>

instruction_vec disassemble(const uint8_t *code, size_t size, uint64_t address)
{
	instruction_vec instructions = { 0 };
	csh capstone;

	if (cs_open(ARCH_CAPSTONE, &capstone) != CS_ERR_OK)
		return instructions;
	cs_option(capstone, CS_OPT_SKIPDATA, CS_OPT_ON);

	cs_insn *decoded = cs_malloc(capstone);
	while (decoded && cs_disasm_iter(capstone, &code, &size, &address, decoded))
		vec_push(&instructions, { decoded->address, xasprintf("%-7s %s", decoded->mnemonic,
								      decoded->op_str) });
	if (decoded)
		cs_free(decoded, 1);
	cs_close(&capstone);
	return instructions;
}
