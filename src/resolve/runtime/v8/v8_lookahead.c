#include "resolve/runtime/v8/v8_lookahead.h"

#include "symbols/arch/x86_instruction.h"

enum {
	WORD = 8,
	STEPS_IN_BUILTINS = 500,
	STEPS_IN_COMPILED_CODE = 40,
	MOST_BRANCHES = 64,
	/* The words that are traced, half of them below the stack pointer. */
	SLOTS = 64,
};

/* Where a value was at the start: a register from 1 on, a word of the stack, or 0 if unknown. */
typedef uint8_t origin;

enum {
	FIRST_REGISTER = 1,
	FIRST_SLOT = FIRST_REGISTER + X86_REGISTERS,
};

struct path {
	size_t offset;
	int64_t top; /* the index in `slots` that the stack pointer is at */
	origin registers[X86_REGISTERS], slots[SLOTS];
};

struct lookahead {
	struct cursor code;
	bool has_tail_calls;
	struct v8_return found;
	size_t target_count, untried_count;
	size_t targets[MOST_BRANCHES]; /* of the jumps so far, so that no loop is run twice */
	struct path untried[MOST_BRANCHES];
};

enum progress {
	GOES_ON,
	DEAD_END,
	HAS_FRAME,
	FOUND
};

static origin read_slot(const struct path *path, int64_t index)
{
	return index >= 0 && index < SLOTS ? path->slots[index] : 0;
}

static void write_slot(struct path *path, int64_t index, origin value)
{
	if (index >= 0 && index < SLOTS)
		path->slots[index] = value;
}

static void lose_stack(struct path *path)
{
	memset(path->slots, 0, sizeof(path->slots));
	path->top = SLOTS / 2;
}

/* For more arguments. A loop then moves all that was on the stack down to its new top. */
static void make_room(struct path *path)
{
	origin top = read_slot(path, path->top);

	lose_stack(path);
	write_slot(path, path->top, top);
}

static void move_stack(struct path *path, int64_t bytes)
{
	if (bytes % WORD)
		lose_stack(path);
	else
		path->top += bytes / WORD;
}

static bool is_slot(const struct x86_instruction *instruction)
{
	return instruction->is_memory && instruction->base == X86_RSP &&
	       instruction->displacement % WORD == 0;
}

static origin read_operand(const struct path *path, const struct x86_instruction *instruction)
{
	if (!instruction->is_memory)
		return path->registers[instruction->base];
	return is_slot(instruction) ? read_slot(path, path->top + instruction->displacement / WORD)
				    : 0;
}

static void write_memory(struct path *path, const struct x86_instruction *instruction, origin value)
{
	if (is_slot(instruction))
		write_slot(path, path->top + instruction->displacement / WORD, value);
}

/* The return address is now `depth` words from the top of the stack. */
static enum progress conclude(struct lookahead *ahead, const struct path *path, int depth)
{
	origin value = read_slot(path, path->top + depth);

	if (value >= FIRST_SLOT)
		ahead->found = (struct v8_return){ V8_ON_STACK, value - FIRST_SLOT };
	else if (value)
		ahead->found = (struct v8_return){ V8_IN_REGISTER, value - FIRST_REGISTER };
	else
		ahead->found = (struct v8_return){ .place = V8_ELSEWHERE };
	return FOUND;
}

/* `from` is the register that the value comes from, if it does. */
static enum progress set_register(struct lookahead *ahead, struct path *path, unsigned number,
				  unsigned from, origin value)
{
	if (number == X86_RBP)
		return from == X86_RSP ? conclude(ahead, path, 1) : HAS_FRAME;
	if (number == X86_RSP && from == X86_RBP)
		return HAS_FRAME;
	if (number == X86_RSP)
		lose_stack(path);
	path->registers[number] = value;
	return GOES_ON;
}

static bool goes_on_with(const struct lookahead *ahead, const struct path *path, const void *bytes,
			 size_t size)
{
	return cursor_left(&ahead->code) - path->offset >= size &&
	       !memcmp(ahead->code.at + path->offset, bytes, size);
}

static enum progress push_register(struct lookahead *ahead, struct path *path, unsigned number)
{
	static const uint8_t set_frame_pointer[] = { 0x48, X86_MOVE_TO_OPERAND, 0xe5 };

	if (number == X86_RBP &&
	    goes_on_with(ahead, path, set_frame_pointer, sizeof(set_frame_pointer)))
		return conclude(ahead, path, 0);
	write_slot(path, --path->top, path->registers[number]);
	return GOES_ON;
}

/* Returns whether the target is in the code, and new. */
static bool visit(struct lookahead *ahead, size_t target)
{
	if (target >= cursor_left(&ahead->code) || ahead->target_count == MOST_BRANCHES)
		return false;
	for (size_t i = 0; i < ahead->target_count; i++)
		if (ahead->targets[i] == target)
			return false;
	ahead->targets[ahead->target_count++] = target;
	return true;
}

static void note_branch(struct lookahead *ahead, const struct path *path, size_t target)
{
	if (visit(ahead, target)) {
		ahead->untried[ahead->untried_count] = *path;
		ahead->untried[ahead->untried_count++].offset = target;
	}
}

/* Two sorts are made even without a frame: to abort, and to a write barrier from a side path. */
static enum progress pass_call(const struct lookahead *ahead, const struct path *path)
{
	struct cursor rest = ahead->code;
	struct x86_instruction next;

	cursor_take(&rest, path->offset);
	if (!ahead->has_tail_calls || !x86_instruction_decode(rest, &next))
		return HAS_FRAME;
	return (next.opcode & ~7U) == X86_POP || x86_instruction_is_jump(&next) ||
			       next.opcode == X86_BREAKPOINT
		       ? GOES_ON
		       : HAS_FRAME;
}

static enum progress run_indirect(struct lookahead *ahead, struct path *path,
				  const struct x86_instruction *instruction)
{
	origin value = read_operand(path, instruction);

	switch (instruction->reg & 7) {
	case X86_DOES_CALL:
		return pass_call(ahead, path);
	case X86_DOES_JUMP:
		return ahead->has_tail_calls ? conclude(ahead, path, 0) : DEAD_END;
	case X86_DOES_PUSH:
		write_slot(path, --path->top, value);
		return GOES_ON;
	default:
		return GOES_ON;
	}
}

static enum progress run_move(struct lookahead *ahead, struct path *path,
			      const struct x86_instruction *instruction)
{
	unsigned reg = instruction->reg, base = instruction->base;

	if (instruction->opcode == X86_LOAD_ADDRESS) {
		if (reg != X86_RSP || !is_slot(instruction))
			return set_register(ahead, path, reg, base, 0);
		move_stack(path, instruction->displacement);
		return GOES_ON;
	}
	if (instruction->opcode == X86_MOVE_TO_REGISTER)
		return set_register(ahead, path, reg, instruction->is_memory ? X86_NO_BASE : base,
				    instruction->is_wide ? read_operand(path, instruction) : 0);

	origin value = instruction->is_wide ? path->registers[reg] : 0;
	if (!instruction->is_memory)
		return set_register(ahead, path, base, reg, value);
	write_memory(path, instruction, value);
	return GOES_ON;
}

/* Only its effect on the stack pointer matters: nobody computes with a return address. */
static void run_arithmetic(struct path *path, const struct x86_instruction *instruction)
{
	unsigned opcode = instruction->opcode, operation = instruction->reg & 7U;
	bool has_number = opcode == X86_ARITHMETIC_LONG || opcode == X86_ARITHMETIC_SHORT;

	if (opcode == X86_ADD_TO_REGISTER || opcode == X86_SUBTRACT_FROM_REGISTER
		    ? instruction->reg != X86_RSP
		    : instruction->is_memory || instruction->base != X86_RSP)
		return;
	if (has_number && (operation == X86_DOES_ADD || operation == X86_DOES_SUBTRACT))
		move_stack(path, operation == X86_DOES_ADD ? instruction->immediate
							   : -instruction->immediate);
	else if (opcode == X86_SUBTRACT_FROM_OPERAND || opcode == X86_SUBTRACT_FROM_REGISTER)
		make_room(path);
	else if (!has_number || operation != X86_DOES_COMPARE)
		lose_stack(path);
}

/* `path` is past the instruction already. */
static enum progress run(struct lookahead *ahead, struct path *path,
			 const struct x86_instruction *instruction)
{
	size_t target = path->offset + (size_t)instruction->immediate;

	switch (instruction->opcode) {
	case X86_PUSH ... X86_PUSH + 7:
		return push_register(ahead, path, instruction->base);
	case X86_PUSH_LONG:
	case X86_PUSH_SHORT:
		write_slot(path, --path->top, 0);
		return GOES_ON;
	case X86_POP ... X86_POP + 7:
		return set_register(ahead, path, instruction->base, X86_NO_BASE,
				    read_slot(path, path->top++));
	case X86_POP_OPERAND:
		path->top++;
		write_memory(path, instruction, read_slot(path, path->top - 1));
		return GOES_ON;
	case X86_MOVE_TO_REGISTER:
	case X86_MOVE_TO_OPERAND:
	case X86_LOAD_ADDRESS:
		return run_move(ahead, path, instruction);
	case X86_ADD_TO_OPERAND:
	case X86_ADD_TO_REGISTER:
	case X86_SUBTRACT_FROM_OPERAND:
	case X86_SUBTRACT_FROM_REGISTER:
	case X86_ARITHMETIC_LONG:
	case X86_ARITHMETIC_SHORT:
		run_arithmetic(path, instruction);
		return GOES_ON;
	case X86_BRANCH_SHORT ... X86_BRANCH_SHORT + 15:
	case X86_BRANCH_LONG ... X86_BRANCH_LONG + 15:
		note_branch(ahead, path, target);
		return GOES_ON;
	case X86_JUMP_LONG:
	case X86_JUMP_SHORT:
		note_branch(ahead, path, target);
		return DEAD_END;
	case X86_CALL:
		return pass_call(ahead, path);
	case X86_INDIRECT:
		return run_indirect(ahead, path, instruction);
	case X86_RETURN:
	case X86_RETURN_AND_POP:
		return conclude(ahead, path, 0);
	case X86_LEAVE:
		return HAS_FRAME;
	case X86_BREAKPOINT:
	case X86_UNDEFINED:
		return DEAD_END;
	default:
		return GOES_ON;
	}
}

static enum progress take_step(struct lookahead *ahead, struct path *path)
{
	struct cursor rest = ahead->code;
	struct x86_instruction instruction;

	cursor_take(&rest, path->offset);
	if (!x86_instruction_decode(rest, &instruction))
		return DEAD_END;
	path->offset += instruction.size;
	return run(ahead, path, &instruction);
}

static struct v8_return look_ahead(struct cursor code, size_t offset, bool is_builtin)
{
	struct path path = { offset, .top = SLOTS / 2 };
	struct lookahead ahead; /* too large to be cleared for each sample */

	ahead.code = code;
	ahead.has_tail_calls = is_builtin;
	ahead.target_count = ahead.untried_count = 0;
	for (size_t i = 0; i < X86_REGISTERS; i++)
		path.registers[i] = (origin)(FIRST_REGISTER + i);
	for (size_t i = 0; i < SLOTS / 2; i++)
		path.slots[SLOTS / 2 + i] = (origin)(FIRST_SLOT + i);

	for (int steps = is_builtin ? STEPS_IN_BUILTINS : STEPS_IN_COMPILED_CODE; steps; steps--) {
		enum progress progress = take_step(&ahead, &path);

		if (progress == FOUND)
			return ahead.found;
		if (progress == HAS_FRAME || (progress == DEAD_END && !ahead.untried_count))
			return (struct v8_return){ .place = V8_IN_FRAME };
		if (progress == DEAD_END)
			path = ahead.untried[--ahead.untried_count];
	}
	return (struct v8_return){ .place = V8_IN_FRAME };
}

struct v8_return v8_lookahead_builtin(struct cursor code, size_t offset)
{
	return look_ahead(code, offset, true);
}

struct v8_return v8_lookahead_compiled(struct cursor code, size_t offset)
{
	return look_ahead(code, offset, false);
}

struct v8_return v8_lookahead_baseline(struct cursor code, size_t offset)
{
	struct x86_instruction instruction;

	for (size_t at = 0; x86_instruction_decode(code, &instruction); at += instruction.size) {
		if (x86_instruction_is_call(&instruction))
			return (struct v8_return){ .place = offset <= at ? V8_ON_STACK
									 : V8_IN_FRAME };
		cursor_take(&code, instruction.size);
	}
	return (struct v8_return){ .place = V8_IN_FRAME };
}
