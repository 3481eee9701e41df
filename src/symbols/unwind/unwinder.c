#include "symbols/unwind/unwinder.h"

#include "symbols/unwind/frame_chain.h"
#include "symbols/unwind/libunwind_step.h"

/* The longest function without CFI that is recognised by the call that entered it. */
enum {
	LONGEST_BARE_LEAF = 1024
};

/* The kernel's default. */
enum {
	USUAL_CHAIN_LENGTH = 127
};

/* A register that points further up than this is no frame pointer. */
#define LONGEST_FRAME (UINT64_C(1) << 20)

static const struct unwind_row no_rule, frame_pointer_rule = FRAME_POINTER_ROW;
static const struct unwind_row function_entry_rule = { .rule = UNWIND_FROM_SP,
						       .cfa_offset = ENTRY_CFA_OFFSET,
						       .return_offset = -ENTRY_CFA_OFFSET };

/* `python -X perf` runs each function through a stub that only aligns the stack and calls on. */
static const struct unwind_row trampoline_rule = { .rule = UNWIND_FROM_SP,
						   .cfa_offset = 2 * ENTRY_CFA_OFFSET,
						   .return_offset = -ENTRY_CFA_OFFSET };

static bool is_python(const struct object_file *file)
{
	return object_file_runtime(file) == RUNTIME_PYTHON;
}

static bool read_return_address(const struct user_stack *stack, const struct frame *frame,
				uint64_t cfa, const struct unwind_row *row, uint64_t *address)
{
	uint64_t found = frame->registers[REGISTER_LINK];

	if (row->return_offset ? !user_stack_read(stack, cfa + (uint64_t)row->return_offset, &found)
			       : !frame_knows(frame, REGISTER_LINK))
		return false;
	*address = arch_code_address(found);
	return true;
}

static enum step_result apply_rule(const struct user_stack *stack, const struct unwind_row *row,
				   struct frame *frame)
{
	uint64_t *registers = frame->registers, sp = registers[REGISTER_SP];
	struct unwind_row by_record;

	/* With only a lower bound for sp, the frame's own record must show where it is. */
	if (!frame_knows(frame, REGISTER_SP) && row->rule != UNWIND_FROM_FP) {
		if (row->fp_offset >= 0 || row->return_offset != row->fp_offset + 8)
			return STEP_FAILED;
		by_record = *row;
		by_record.rule = UNWIND_FROM_FP;
		by_record.cfa_offset = (uint32_t)-row->fp_offset & LARGEST_CFA_OFFSET;
		row = &by_record;
	}

	uint64_t cfa = (row->rule == UNWIND_FROM_FP ? registers[REGISTER_FP] : sp) +
		       (uint64_t)row->cfa_offset;
	if (row->rule == UNWIND_PLT)
		cfa = sp + ENTRY_CFA_OFFSET +
		      (registers[REGISTER_IP] % PLT_STUB_SIZE >= (uint64_t)row->cfa_offset
			       ? sizeof(uint64_t)
			       : 0);
	if (cfa < sp + (row->return_offset != 0) ||
	    (row->rule == UNWIND_FROM_FP && !frame_knows(frame, REGISTER_FP)))
		return STEP_FAILED;
	if (!read_return_address(stack, frame, cfa, row, &registers[REGISTER_IP]))
		return row->return_offset && cfa - sp < LONGEST_FRAME ? STEP_OUT_OF_BYTES
								      : STEP_FAILED;

	/* In an epilogue the slot is below the stack pointer, and the register already restored. */
	uint64_t slot = cfa + (uint64_t)row->fp_offset;
	if (row->fp_offset && slot >= sp) {
		if (!user_stack_read(stack, slot, &registers[REGISTER_FP]))
			return STEP_FAILED;
		frame->known |= REGISTER_BIT(REGISTER_FP);
	}
	registers[REGISTER_SP] = cfa;
	frame->known = (frame->known & SIMPLE_REGISTERS) | REGISTER_BIT(REGISTER_SP);
	return STEP_DONE;
}

static enum step_result leave_signal_frame(const struct user_stack *stack, struct frame *frame)
{
	uint64_t saved = frame->registers[REGISTER_SP] + SIGNAL_REGISTERS_OFFSET;

	if (!frame_knows(frame, REGISTER_SP))
		return STEP_FAILED;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		if (!user_stack_read(stack, saved + i * sizeof(uint64_t), &frame->registers[i]))
			return STEP_OUT_OF_BYTES;
	frame->known = ALL_REGISTERS;
	return STEP_DONE;
}

uint64_t unwinder_callee(const struct unwinder *unwinder, uint64_t return_address)
{
	uint8_t code[DIRECT_BRANCH_SIZE];
	uint64_t call = return_address - sizeof(code);
	struct code_place caller;

	return unwinder->find(unwinder->context, call, &caller) == CODE_FOUND && caller.file &&
			       object_file_read(caller.file, caller.address, code, sizeof(code))
		       ? arch_call_target(code, call)
		       : 0;
}

/* Whether the return address on entry would be that of a call to just before `address`. */
static bool is_bare_leaf(const struct unwinder *unwinder, const struct user_stack *stack,
			 const struct frame *frame, uint64_t address)
{
	uint64_t caller;

	return read_return_address(stack, frame, frame->registers[REGISTER_SP] + ENTRY_CFA_OFFSET,
				   &function_entry_rule, &caller) &&
	       address - unwinder_callee(unwinder, caller) < LONGEST_BARE_LEAF;
}

struct walk {
	struct unwinder *unwinder;
	const struct user_stack *stack;
	bool libunwind_only;
	struct frame frame;
	const struct object_file *callee; /* of the frame before; may be NULL */

	/* The last code without an unwind entry that was left by its frame pointer. */
	bool has_guessed;
	const struct object_file *guessed_file;
	size_t next_link; /* in the stack's chain, once the copy has been left; 0 before */
};

static bool returns_to_python(const struct walk *walk, const struct unwind_row *rule)
{
	struct code_place caller;
	uint64_t address;

	return read_return_address(walk->stack, &walk->frame,
				   walk->frame.registers[REGISTER_SP] + rule->cfa_offset, rule,
				   &address) &&
	       walk->unwinder->find(walk->unwinder->context, address, &caller) == CODE_FOUND &&
	       is_python(caller.file);
}

/* For code that no unwind entry covers. */
static const struct unwind_row *guess_rule(const struct walk *walk, uint64_t address,
					   const struct code_place *place, bool is_leaf)
{
	const uint64_t *registers = walk->frame.registers;

	if (place->file)
		return is_leaf && is_bare_leaf(walk->unwinder, walk->stack, &walk->frame, address)
			       ? &function_entry_rule
			       : &frame_pointer_rule;
	if (registers[REGISTER_FP] == registers[REGISTER_SP])
		return &frame_pointer_rule;
	if (is_leaf && returns_to_python(walk, &function_entry_rule))
		return &function_entry_rule;
	if ((is_leaf || is_python(walk->callee)) && returns_to_python(walk, &trampoline_rule))
		return &trampoline_rule;
	return &frame_pointer_rule;
}

/* Whether sp is still where the rule has it: the return address is that of a call to here. */
static bool is_before_switch(const struct walk *walk, uint64_t address,
			     const struct code_place *place, const struct unwind_row *row)
{
	const struct unwind_range *range =
		unwind_table_find_range(&place->file->unwind, place->address);
	uint64_t caller;

	return range &&
	       read_return_address(walk->stack, &walk->frame,
				   walk->frame.registers[REGISTER_SP] + row->cfa_offset, row,
				   &caller) &&
	       unwinder_callee(walk->unwinder, caller) == address - (place->address - range->start);
}

static enum step_result step(struct walk *walk, uint64_t address, const struct code_place *place,
			     const struct unwind_row *row, bool is_leaf)
{
	struct unwinder *unwinder = walk->unwinder;

	if (row->rule == UNWIND_OPAQUE)
		return STEP_FAILED;
	/* A larger copy would not reach the other stack. */
	if (row->rule == UNWIND_SWITCH && !(is_leaf && is_before_switch(walk, address, place, row)))
		return row->has_frame_pointer && apply_rule(walk->stack, &frame_pointer_rule,
							    &walk->frame) == STEP_DONE
			       ? STEP_DONE
			       : STEP_FAILED;
	if (row->rule == UNWIND_NONE) {
		row = guess_rule(walk, address, place, is_leaf);

		enum step_result result = apply_rule(walk->stack, row, &walk->frame);
		if (row->rule == UNWIND_FROM_FP && !FRAME_POINTER_GIVES_SP)
			walk->frame.known &= ~REGISTER_BIT(REGISTER_SP);
		if (row->rule == UNWIND_FROM_FP && result == STEP_DONE) {
			walk->has_guessed = true;
			walk->guessed_file = place->file;
		}
		return result;
	}
	if (row->rule == UNWIND_SIGNAL && SIGNAL_REGISTERS_OFFSET != 0)
		return leave_signal_frame(walk->stack, &walk->frame);

	/* libunwind is given .eh_frame only. */
	if (row->rule == UNWIND_COMPLEX || row->rule == UNWIND_SIGNAL ||
	    (walk->libunwind_only &&
	     unwind_table_find_range(&place->file->unwind, place->address)->entry)) {
		if (!unwinder->libunwind)
			unwinder->libunwind = libunwind_step_create();
		return libunwind_step(unwinder->libunwind, walk->stack, address, place->file,
				      place->address, &walk->frame);
	}
	return row->rule == UNWIND_END ? STEP_AT_END : apply_rule(walk->stack, row, &walk->frame);
}

/* Without an unwind entry to say so, it takes other frames of the same code that have done it. */
static bool keeps_frame_pointer(const struct walk *walk, const struct code_place *place,
				const struct unwind_row *row)
{
	if (row->rule != UNWIND_NONE)
		return frame_chain_is_kept(*row);
	return walk->has_guessed && walk->guessed_file == place->file && !is_python(walk->callee);
}

/* Only the ip is known from here on, so the walk ends at the first frame that is not in the chain.
 */
static bool step_by_chain(struct walk *walk, const struct code_place *place,
			  const struct unwind_row *row, size_t depth)
{
	if (!keeps_frame_pointer(walk, place, row))
		return false;
	walk->unwinder->needed_chain |= depth < USUAL_CHAIN_LENGTH;
	if (frame_knows(&walk->frame, REGISTER_FP))
		walk->next_link = frame_chain_find(walk->stack, walk->frame.registers[REGISTER_FP]);
	if (!walk->next_link || walk->next_link >= walk->stack->chain_length)
		return false;
	walk->frame = (struct frame){ { [REGISTER_IP] = walk->stack->chain[walk->next_link++] },
				      REGISTER_BIT(REGISTER_IP) };
	return true;
}

/*
 * Whether a return address is the start of a function, with nothing before it that could have
 * called. makecontext() plants one, and above it there are no frames.
 */
static bool is_planted(const struct code_place *before, const struct unwind_row *row)
{
	uint64_t address = before->address + 1;
	uint8_t code[DIRECT_BRANCH_SIZE];

	return before->file && row->rule == UNWIND_NONE &&
	       unwind_table_next_start(&before->file->unwind, before->address) == address &&
	       object_file_read(before->file, address - sizeof(code), code, sizeof(code)) &&
	       !arch_call_target(code, address - sizeof(code));
}

enum {
	RECENT_ROW_BITS = 11
};

struct recent_row {
	struct code_place place;
	struct unwind_row row;
};

/* Samples come in batches that find the caches cold, where a binary search misses at each step. */
static const struct unwind_row *find_row(struct unwinder *unwinder, struct code_place place)
{
	if (!unwinder->recent_rows)
		unwinder->recent_rows = xcalloc(1 << RECENT_ROW_BITS, sizeof(struct recent_row));

	struct recent_row *recent = &unwinder->recent_rows[place.address * 0x9e3779b97f4a7c15 >>
							   (64 - RECENT_ROW_BITS)];
	if (recent->place.file != place.file || recent->place.address != place.address)
		*recent = (struct recent_row){ place, unwind_table_find(&place.file->unwind,
									place.address) };
	return &recent->row;
}

/* `*address` is the frame's own, which the runtime may correct. */
static enum step_result step_by_runtime(struct walk *walk, uint64_t *address,
					const struct code_place *place,
					const struct unwind_row *row)
{
	struct unwinder *unwinder = walk->unwinder;

	if (!unwinder->ask_runtime || walk->next_link ||
	    (row->rule != UNWIND_NONE && !object_file_runtime(place->file)))
		return STEP_DECLINED;

	struct runtime_step offer = { walk->stack, *place, *address, vec_last(&unwinder->facts),
				      &walk->frame };
	enum step_result result = unwinder->ask_runtime(unwinder->context, &offer);
	*address = offer.address;
	return result;
}

static enum step_result walk_frames(struct walk *walk, u64_vec *frames)
{
	/* A return address lies past its call, maybe in the next function. */
	bool is_past = arch_is_in_system_call(walk->stack->registers);
	enum step_result result = STEP_DONE; /* of the last step within the copy */

	walk->unwinder->needed_chain = false;
	walk->unwinder->facts.count = 0;
	memcpy(walk->frame.registers, walk->stack->registers, sizeof(walk->frame.registers));
	walk->frame.known = ALL_REGISTERS & ~arch_unknown_registers(walk->stack->registers);
	for (frames->count = 0; frames->count < MAX_USER_FRAMES;) {
		uint64_t address = walk->frame.registers[REGISTER_IP] - is_past;
		struct code_place place = { 0 };
		enum code_state state =
			walk->unwinder->find(walk->unwinder->context, address, &place);
		const struct unwind_row *row = &no_rule;

		if (state == CODE_NOT_LOADED_YET)
			return STEP_MUST_WAIT;
		if (state == CODE_UNMAPPED) {
			if (!frames->count)
				vec_push(frames, address);
			return STEP_FAILED;
		}
		if (place.file)
			row = find_row(walk->unwinder, place);
		vec_push(&walk->unwinder->facts, { frame_knows(&walk->frame, REGISTER_SP)
							   ? walk->frame.registers[REGISTER_SP]
							   : 0,
						   .is_at_call = is_past && frames->count });

		if (is_past && frames->count && is_planted(&place, row)) {
			vec_push(frames, address + 1);
			return STEP_FAILED;
		}
		/* A signal handler returns to the very start of its trampoline. */
		vec_push(frames,
			 address + (row->rule == UNWIND_SIGNAL && frames->count && is_past));

		enum step_result by_runtime = step_by_runtime(walk, vec_last(frames), &place, row);
		if (by_runtime != STEP_DECLINED && by_runtime != STEP_DONE)
			return by_runtime;
		if (by_runtime == STEP_DONE)
			result = STEP_DONE;
		else if (!walk->next_link)
			result = step(walk, address, &place, row, frames->count == 1);
		else if (row->rule == UNWIND_END)
			result = STEP_AT_END;
		if (result != STEP_DONE &&
		    (result == STEP_AT_END || result == STEP_NEEDS_REGISTER ||
		     !step_by_chain(walk, &place, row, frames->count)))
			return result;
		is_past = row->rule != UNWIND_SIGNAL;
		walk->callee = place.file;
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
		u64_vec exact = { 0 };

		walk.libunwind_only = true;
		result = walk_frames(&walk, &exact);
		/* libunwind may give up sooner, as at a signed return address. */
		if (exact.count >= frames->count || result == STEP_AT_END) {
			frames->count = 0;
			vec_append(frames, exact.items, exact.count);
		}
		vec_free(&exact);
	}
	vec_extend(&unwinder->facts, frames->count);
	switch (result) {
	case STEP_AT_END:
		unwinder->outermost_sp = walk.frame.registers[REGISTER_SP];
		return STACK_WHOLE;
	case STEP_MUST_WAIT:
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
	vec_free(&unwinder->facts);
	free(unwinder->recent_rows);
	unwinder->recent_rows = NULL;
}
