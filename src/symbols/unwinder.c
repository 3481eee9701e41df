#include "symbols/unwinder.h"

#include "symbols/libunwind_step.h"

#define SIMPLE_REGISTERS (1U << REGISTER_IP | 1U << REGISTER_SP | 1U << REGISTER_FP)

/* The longest function without CFI that is recognised by the call that entered it. */
enum {
	LONGEST_BARE_LEAF = 1024
};

/* A register that points further up than this is no frame pointer. */
#define LONGEST_FRAME (UINT64_C(1) << 20)

static const struct unwind_row function_entry_rule = { .rule = UNWIND_FROM_SP,
						       .cfa_offset = ENTRY_CFA_OFFSET,
						       .return_offset = -ENTRY_CFA_OFFSET };

/* `python -X perf` runs each function through a stub that only aligns the stack and calls on. */
static const struct unwind_row trampoline_rule = { .rule = UNWIND_FROM_SP,
						   .cfa_offset = 2 * ENTRY_CFA_OFFSET,
						   .return_offset = -ENTRY_CFA_OFFSET };

static enum step_result apply_rule(const struct user_stack *stack, struct unwind_row row,
				   struct frame *frame)
{
	uint64_t *registers = frame->registers, sp = registers[REGISTER_SP];
	uint64_t cfa = (row.rule == UNWIND_FROM_FP ? registers[REGISTER_FP] : sp) +
		       (uint64_t)row.cfa_offset;

	if (row.rule == UNWIND_PLT)
		cfa = sp + ENTRY_CFA_OFFSET +
		      (registers[REGISTER_IP] % PLT_STUB_SIZE >= (uint64_t)row.cfa_offset
			       ? sizeof(uint64_t)
			       : 0);
	if (cfa <= sp || (row.rule == UNWIND_FROM_FP && !(frame->known >> REGISTER_FP & 1)))
		return STEP_FAILED;
	if (!user_stack_read(stack, cfa + (uint64_t)row.return_offset, &registers[REGISTER_IP]))
		return cfa - sp < LONGEST_FRAME ? STEP_OUT_OF_BYTES : STEP_FAILED;

	/* In an epilogue the slot is below the stack pointer, and the register already restored. */
	uint64_t slot = cfa + (uint64_t)row.fp_offset;
	if (row.fp_offset && slot >= sp) {
		if (!user_stack_read(stack, slot, &registers[REGISTER_FP]))
			return STEP_FAILED;
		frame->known |= 1U << REGISTER_FP;
	}
	registers[REGISTER_SP] = cfa;
	frame->known &= SIMPLE_REGISTERS;
	return STEP_DONE;
}

/* Whether the top of the stack is the return address of a call to just before `address`. */
static bool is_bare_leaf(const struct unwinder *unwinder, const struct user_stack *stack,
			 uint64_t address)
{
	uint8_t code[DIRECT_BRANCH_SIZE];
	struct code_place caller;
	uint64_t call;

	if (!user_stack_read(stack, stack->registers[REGISTER_SP], &call))
		return false;
	call -= sizeof(code);
	return unwinder->find(unwinder->context, call, &caller) == CODE_FOUND && caller.binary &&
	       binary_read(caller.binary, caller.address, code, sizeof(code)) &&
	       address - arch_call_target(code, call) < LONGEST_BARE_LEAF;
}

struct walk {
	struct unwinder *unwinder;
	const struct user_stack *stack;
	bool libunwind_only;
	struct frame frame;
	const struct binary *callee; /* of the frame before; may be NULL */
};

static bool returns_to_python(const struct walk *walk, struct unwind_row rule)
{
	struct code_place caller;
	uint64_t address;

	return user_stack_read(walk->stack,
			       walk->frame.registers[REGISTER_SP] + rule.cfa_offset +
				       (uint64_t)rule.return_offset,
			       &address) &&
	       walk->unwinder->find(walk->unwinder->context, address, &caller) == CODE_FOUND &&
	       caller.binary && caller.binary->is_python;
}

/* For code that no unwind entry covers. */
static struct unwind_row guess_rule(const struct walk *walk, uint64_t address,
				    const struct code_place *place, bool is_leaf)
{
	const uint64_t *registers = walk->frame.registers;

	if (place->binary)
		return is_leaf && is_bare_leaf(walk->unwinder, walk->stack, address)
			       ? function_entry_rule
			       : FRAME_POINTER_ROW;
	if (registers[REGISTER_FP] == registers[REGISTER_SP])
		return FRAME_POINTER_ROW;
	if (is_leaf && returns_to_python(walk, function_entry_rule))
		return function_entry_rule;
	if ((is_leaf || (walk->callee && walk->callee->is_python)) &&
	    returns_to_python(walk, trampoline_rule))
		return trampoline_rule;
	return FRAME_POINTER_ROW;
}

static enum step_result step(struct walk *walk, uint64_t address, const struct code_place *place,
			     struct unwind_row row, bool is_leaf)
{
	struct unwinder *unwinder = walk->unwinder;

	if (row.rule == UNWIND_OPAQUE)
		return STEP_FAILED;
	if (row.rule == UNWIND_NONE)
		return apply_rule(walk->stack, guess_rule(walk, address, place, is_leaf),
				  &walk->frame);

	/* libunwind is given .eh_frame only. */
	if (row.rule == UNWIND_COMPLEX || row.rule == UNWIND_SIGNAL ||
	    (walk->libunwind_only &&
	     unwind_table_find_range(&place->binary->unwind, place->address)->entry)) {
		if (!unwinder->libunwind)
			unwinder->libunwind = libunwind_step_create();
		return libunwind_step(unwinder->libunwind, walk->stack, address, place,
				      &walk->frame);
	}
	return row.rule == UNWIND_END ? STEP_AT_END : apply_rule(walk->stack, row, &walk->frame);
}

/*
 * Whether a return address is the start of a function, with nothing before it that could have
 * called. makecontext() plants one, and above it there are no frames.
 */
static bool is_planted(const struct code_place *before, struct unwind_row row)
{
	uint64_t address = before->address + 1;
	uint8_t code[DIRECT_BRANCH_SIZE];

	return before->binary && row.rule == UNWIND_NONE &&
	       unwind_table_next_start(&before->binary->unwind, before->address) == address &&
	       binary_read(before->binary, address - sizeof(code), code, sizeof(code)) &&
	       !arch_call_target(code, address - sizeof(code));
}

/* STEP_DONE means that a file is not loaded yet. */
static enum step_result walk_frames(struct walk *walk, u64_vec *frames)
{
	/* A return address lies past its call, maybe in the next function. */
	bool is_past = arch_is_in_system_call(walk->stack->registers);

	memcpy(walk->frame.registers, walk->stack->registers, sizeof(walk->frame.registers));
	walk->frame.known = ALL_REGISTERS;
	for (frames->count = 0; frames->count < MAX_USER_FRAMES;) {
		uint64_t address = walk->frame.registers[REGISTER_IP] - is_past;
		struct code_place place = { 0 };
		enum code_state state =
			walk->unwinder->find(walk->unwinder->context, address, &place);
		struct unwind_row row = { 0 };

		if (state == CODE_NOT_LOADED_YET)
			return STEP_DONE;
		if (state == CODE_UNMAPPED) {
			if (!frames->count)
				vec_push(frames, address);
			return STEP_FAILED;
		}
		if (place.binary)
			row = unwind_table_find(&place.binary->unwind, place.address);

		if (is_past && frames->count && is_planted(&place, row)) {
			vec_push(frames, address + 1);
			return STEP_FAILED;
		}
		/* A signal handler returns to the very start of its trampoline. */
		vec_push(frames, address + (row.rule == UNWIND_SIGNAL && frames->count && is_past));

		enum step_result result = step(walk, address, &place, row, frames->count == 1);
		if (result != STEP_DONE)
			return result;
		is_past = row.rule != UNWIND_SIGNAL;
		walk->callee = place.binary;
	}
	return STEP_FAILED;
}

enum unwind_result unwinder_walk(struct unwinder *unwinder, const struct user_stack *stack,
				 u64_vec *frames)
{
	struct walk walk = { unwinder, stack, .libunwind_only = unwinder->libunwind_only };
	enum step_result result = walk_frames(&walk, frames);

	/* Simple rules recover three registers. A frame that needs others needs every step exact.
	 */
	if (result == STEP_NEEDS_REGISTER && !walk.libunwind_only) {
		walk.libunwind_only = true;
		result = walk_frames(&walk, frames);
	}
	switch (result) {
	case STEP_AT_END:
		return STACK_WHOLE;
	case STEP_DONE:
		return STACK_MUST_WAIT;
	case STEP_OUT_OF_BYTES:
		return STACK_OUT_OF_BYTES;
	default:
		return STACK_UNFINISHED;
	}
}

void unwinder_free(struct unwinder *unwinder)
{
	libunwind_step_destroy(unwinder->libunwind);
	unwinder->libunwind = NULL;
}
