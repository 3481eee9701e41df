#include "symbols/unwind/frame_chain.h"

bool frame_chain_is_kept(struct unwind_row row)
{
	bool has_record = row.fp_offset < 0 && row.return_offset == row.fp_offset + 8;

	if (row.has_frame_pointer)
		return true;
	if (row.rule == UNWIND_FROM_FP)
		return has_record && row.cfa_offset == -row.fp_offset;
	/* On arm64 the rule is from sp either way. On x86-64 any code may push rbp first. */
	return row.rule == UNWIND_FROM_SP && has_record && HAS_LINK_REGISTER;
}

/* The chain does not say where its records are, so the kernel's steps are taken again in the copy.
 */
size_t frame_chain_find(const struct user_stack *stack, uint64_t record)
{
	uint64_t at = stack->registers[REGISTER_FP], return_address;

	if (!stack->chain_length || stack->chain[0] != stack->registers[REGISTER_IP])
		return 0;
	for (size_t i = 1; i < stack->chain_length; i++) {
		if (user_stack_read(stack, at + sizeof(at), &return_address) &&
		    arch_code_address(return_address) != stack->chain[i])
			return 0;
		if (at == record)
			return i;
		if (!user_stack_read(stack, at, &at))
			return 0;
	}
	return 0;
}
