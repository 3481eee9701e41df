#include "symbols/unwind/cfi_expression.h"

#include "symbols/arch/arch.h"

#include <dwarf.h>

/* Reads past its operands. */
static bool take_harmless(struct cursor *code, uint8_t opcode)
{
	switch (opcode) {
	case DW_OP_const1u ... DW_OP_const8s:
		return cursor_take(code, (size_t)1 << (opcode - DW_OP_const1u) / 2);
	case DW_OP_pick:
	case DW_OP_deref_size:
		return cursor_take(code, 1);
	case DW_OP_constu:
	case DW_OP_consts:
	case DW_OP_plus_uconst:
		cursor_uleb(code);
		return true;
	case DW_OP_breg0 ... DW_OP_breg31:
		cursor_uleb(code);
		return opcode - DW_OP_breg0 < REGISTER_COUNT;
	case DW_OP_reg0 ... DW_OP_reg31:
		return opcode - DW_OP_reg0 < REGISTER_COUNT;
	case DW_OP_deref:
	case DW_OP_dup ... DW_OP_over:
	case DW_OP_swap ... DW_OP_rot:
	case DW_OP_abs ... DW_OP_and:
	case DW_OP_minus ... DW_OP_plus:
	case DW_OP_shl ... DW_OP_xor:
	case DW_OP_eq ... DW_OP_ne:
	case DW_OP_lit0 ... DW_OP_lit31:
	case DW_OP_nop:
		return true;
	default:
		return false;
	}
}

bool cfi_expression_is_harmless(struct cursor code)
{
	while (cursor_left(&code))
		if (!take_harmless(&code, cursor_u8(&code)))
			return false;
	return !code.failed;
}
