#include "resolve/runtime/hotspot/hotspot_lookahead.h"

#include <sys/param.h>

enum {
	WORD = 8,
	FRAME_ALIGNMENT = 16,
	MOST_INSTRUCTIONS = 8192, /* some ciphers are unrolled this far */
	/*
	 * Code that leaves sp alone for this long has its whole frame. The longest detour is a
	 * collector's barrier that saves and restores every register.
	 */
	QUIET_INSTRUCTIONS = 160,
	LONGEST_WAY = 2048, /* twice round an unrolled loop */
	FARTHEST_POLL = 32, /* in bytes, from the end of its loop */
	MOST_STORES = 40,
	MOST_FORKS = 16,
	MOST_JUMPS = 128,
	WINDOW_SIZE = 768,
};

/*
 * One way through the code. Other instructions than copies are taken to change nothing: code that
 * needs a return address or a stack pointer later does not compute with it meanwhile.
 */
struct path {
	uint64_t address;
	struct hotspot_value registers[X86_REGISTERS];
	struct {
		struct hotspot_value slot, value;
	} stores[MOST_STORES];
	unsigned store_count, quiet;
	uint16_t unknowns;
	uint8_t last_popped; /* or X86_NO_BASE */
};

struct search {
	const struct hotspot_code *code;
	struct hotspot_rule rule;
	struct path forks[MOST_FORKS]; /* branches not taken yet */
	uint64_t jumps[MOST_JUMPS];    /* where paths have jumped to */
	unsigned fork_count, jump_count;
	uint64_t window_start, window_end;
	uint8_t window[WINDOW_SIZE];
};

enum outcome {
	GOES_ON,
	DEAD_END,
	SETTLED
};

static struct hotspot_value unknown(struct path *path)
{
	return (struct hotspot_value){ .base = X86_REGISTERS + path->unknowns++ };
}

static struct hotspot_value plus(struct path *path, struct hotspot_value value, int64_t amount)
{
	if (amount &&
	    (value.is_loaded || __builtin_add_overflow(value.offset, amount, &value.offset)))
		return unknown(path);
	return value;
}

static bool is_same(struct hotspot_value a, struct hotspot_value b)
{
	return a.base == b.base && a.offset == b.offset && a.is_loaded == b.is_loaded;
}

static unsigned find_store(const struct path *path, struct hotspot_value slot)
{
	unsigned i = 0;

	while (i < path->store_count && !is_same(path->stores[i].slot, slot))
		i++;
	return i;
}

static struct hotspot_value load(struct path *path, struct hotspot_value slot)
{
	unsigned i = find_store(path, slot);

	if (i < path->store_count)
		return path->stores[i].value;
	return slot.is_loaded ? unknown(path)
			      : (struct hotspot_value){ slot.offset, slot.base, true };
}

/* What matters is stored first, so the rest may be forgotten. */
static void store(struct path *path, struct hotspot_value slot, struct hotspot_value value)
{
	unsigned i = find_store(path, slot);

	if (i == MOST_STORES)
		return;
	path->stores[i].slot = slot;
	path->stores[i].value = value;
	path->store_count += i == path->store_count;
}

static struct hotspot_value above_sp(struct path *path, int64_t distance)
{
	return plus(path, path->registers[X86_RSP], distance);
}

static void push(struct path *path, struct hotspot_value value)
{
	path->registers[X86_RSP] = above_sp(path, -WORD);
	store(path, path->registers[X86_RSP], value);
}

static struct hotspot_value pop(struct path *path)
{
	struct hotspot_value value = load(path, path->registers[X86_RSP]);

	path->registers[X86_RSP] = above_sp(path, WORD);
	return value;
}

static struct hotspot_value address_of(struct path *path, const struct x86_instruction *at)
{
	return at->base == X86_NO_BASE ? unknown(path)
				       : plus(path, path->registers[at->base], at->displacement);
}

static struct hotspot_value operand_of(struct path *path, const struct x86_instruction *at)
{
	return at->is_memory ? load(path, address_of(path, at)) : path->registers[at->base];
}

static void compute(struct path *path, const struct x86_instruction *at)
{
	struct hotspot_value *registers = path->registers;
	unsigned does = at->reg % 8;

	switch (at->opcode) {
	case X86_MOVE_TO_REGISTER:
		registers[at->reg] = operand_of(path, at);
		break;
	case X86_MOVE_TO_OPERAND:
		if (!at->is_memory)
			registers[at->base] = registers[at->reg];
		else if (at->base == X86_RSP)
			store(path, address_of(path, at), registers[at->reg]);
		break;
	case X86_LOAD_ADDRESS:
		registers[at->reg] = address_of(path, at);
		break;
	case X86_ARITHMETIC_LONG:
	case X86_ARITHMETIC_SHORT:
		if (at->is_memory || does == X86_DOES_COMPARE)
			break;
		registers[at->base] =
			does == X86_DOES_ADD || does == X86_DOES_SUBTRACT
				? plus(path, registers[at->base],
				       does == X86_DOES_ADD ? at->immediate : -at->immediate)
				: unknown(path);
		break;
	case X86_ADD_TO_REGISTER:
	case X86_SUBTRACT_FROM_REGISTER:
		registers[at->reg] = unknown(path);
		break;
	case X86_ADD_TO_OPERAND:
	case X86_SUBTRACT_FROM_OPERAND:
		if (!at->is_memory)
			registers[at->base] = unknown(path);
		break;
	default:
		break;
	}
}

static void apply(struct path *path, const struct x86_instruction *at)
{
	struct hotspot_value *registers = path->registers;

	switch (at->opcode) {
	case X86_PUSH ... X86_PUSH + 7:
		push(path, registers[at->base]);
		break;
	case X86_POP ... X86_POP + 7:
		registers[at->base] = pop(path);
		path->last_popped = at->base;
		break;
	case X86_INDIRECT:
		if (at->reg % 8 == X86_DOES_PUSH)
			push(path, unknown(path));
		break;
	case X86_PUSH_LONG:
	case X86_PUSH_SHORT:
	case X86_PUSH_FLAGS:
		push(path, unknown(path));
		break;
	case X86_POP_OPERAND:
	case X86_POP_FLAGS:
		pop(path);
		break;
	case X86_LEAVE:
		/* A stub that has borrowed rbp gives it back with nothing else on the stack. */
		if (!registers[X86_RBP].is_loaded)
			registers[X86_RSP] = registers[X86_RBP];
		registers[X86_RBP] = pop(path);
		break;
	default:
		if (at->is_wide)
			compute(path, at);
	}
}

static enum outcome settle(struct search *search, struct hotspot_rule rule)
{
	search->rule = rule;
	return SETTLED;
}

/* The path has come to where the frame is whole. */
static enum outcome settle_in_frame(struct search *search, struct path *path)
{
	int64_t size = search->code->frame_size;
	struct hotspot_value sp = above_sp(path, size);
	bool was_whole = sp.base != X86_RSP || sp.offset >= size;

	if (sp.base >= X86_REGISTERS)
		return DEAD_END;
	return settle(search, (struct hotspot_rule){ was_whole ? RULE_WHOLE_FRAME : RULE_PART_FRAME,
						     load(path, plus(path, sp, -WORD)), sp,
						     load(path, plus(path, sp, -2 * WORD)) });
}

/* The path returns, or jumps to code that will. */
static enum outcome settle_outside(struct search *search, struct path *path,
				   struct hotspot_value sp)
{
	bool was_whole = search->code->frame_size && sp.base == X86_RSP &&
			 sp.offset >= (int64_t)search->code->frame_size;

	if (sp.base >= X86_REGISTERS)
		return DEAD_END;
	return settle(search, (struct hotspot_rule){ was_whole ? RULE_WHOLE_FRAME : RULE_PART_FRAME,
						     load(path, path->registers[X86_RSP]), sp,
						     path->registers[X86_RBP] });
}

static bool is_inside(const struct hotspot_code *code, uint64_t address)
{
	return address >= code->start && address < code->end;
}

/* Returns false if it has been there. */
static bool note_jump(struct search *search, uint64_t target)
{
	for (unsigned i = 0; i < search->jump_count; i++)
		if (search->jumps[i] == target)
			return false;
	if (search->jump_count == MOST_JUMPS)
		return false;
	search->jumps[search->jump_count++] = target;
	return true;
}

static enum outcome jump(struct search *search, struct path *path, uint64_t target)
{
	if (!is_inside(search->code, target)) {
		enum outcome outcome = settle_outside(search, path, above_sp(path, WORD));

		/* A stub may throw with its frame in place, so another way out is surer. */
		return search->fork_count ? DEAD_END : outcome;
	}
	path->address = target;
	return note_jump(search, target) ? GOES_ON : DEAD_END;
}

/* When too many are waiting, the latest are the likeliest to leave a loop. */
static void fork_at(struct search *search, const struct path *path, uint64_t target)
{
	if (target < path->address || !is_inside(search->code, target))
		return;
	search->fork_count -= search->fork_count == MOST_FORKS;
	search->forks[search->fork_count] = *path;
	search->forks[search->fork_count++].address = target;
}

static bool is_indirect(const struct x86_instruction *at, unsigned does)
{
	return at->opcode == X86_INDIRECT && at->reg % 8 == does;
}

static bool is_branch(const struct x86_instruction *at)
{
	return (at->opcode & ~15) == X86_BRANCH_SHORT || (at->opcode & ~15) == X86_BRANCH_LONG;
}

static enum outcome follow(struct search *search, struct path *path,
			   const struct x86_instruction *at)
{
	uint64_t target = path->address + (uint64_t)at->immediate;

	switch (at->opcode) {
	case X86_JUMP_LONG:
	case X86_JUMP_SHORT:
		return jump(search, path, target);
	case X86_RETURN:
		return settle_outside(search, path, above_sp(path, WORD));

	case X86_BREAKPOINT:
	case X86_HALT:
	case X86_UNDEFINED:
		return DEAD_END;
	default:
		if (is_branch(at) && search->code->kind != CODE_COMPILED &&
		    search->code->kind != CODE_INTERPRETER)
			fork_at(search, path, target);
		apply(path, at);
		return GOES_ON;
	}
}

static bool aligns_sp(const struct x86_instruction *at)
{
	return at->opcode == X86_ARITHMETIC_SHORT && at->reg % 8 == X86_DOES_AND &&
	       !at->is_memory && at->base == X86_RSP && at->immediate == -FRAME_ALIGNMENT;
}

static enum outcome follow_stub(struct search *search, struct path *path,
				const struct x86_instruction *at)
{
	const struct hotspot_code *code = search->code;

	if (code->frame_size && (x86_instruction_is_call(at) || aligns_sp(at)))
		return settle_in_frame(search, path);
	if (!is_indirect(at, X86_DOES_JUMP))
		return follow(search, path, at);
	if (code->kind == CODE_ADAPTER)
		return settle_outside(search, path, path->registers[X86_R13]);
	/* An exception goes to its handler with the return address popped, as a rule into rdx. */
	if (path->last_popped == X86_RDX || (!at->is_memory && path->last_popped == at->base))
		path->registers[X86_RSP] = above_sp(path, -WORD);
	else if (path->last_popped == X86_NO_BASE && code->kind == CODE_THROWER)
		push(path, (struct hotspot_value){ .base = X86_RDX });
	return settle_outside(search, path, above_sp(path, WORD));
}

static enum outcome follow_compiled(struct search *search, struct path *path,
				    const struct x86_instruction *at)
{
	const struct hotspot_code *code = search->code;
	struct hotspot_value sp = path->registers[X86_RSP];

	/* An indirect jump is that of a switch. */
	if (is_indirect(at, X86_DOES_JUMP) || path->quiet++ == QUIET_INSTRUCTIONS ||
	    (x86_instruction_is_call(at) &&
	     code->next_described(code->context, path->address) == path->address))
		return settle_in_frame(search, path);

	enum outcome outcome = follow(search, path, at);
	if (!is_same(sp, path->registers[X86_RSP]))
		path->quiet = 0;
	return outcome == DEAD_END ? settle_in_frame(search, path) : outcome;
}

/* Its frame is whole, except before a method's `mov rbp, rsp` and after its `leave`. */
static enum outcome follow_interpreter(struct search *search, struct path *path,
				       const struct x86_instruction *at)
{
	struct hotspot_value *registers = path->registers;
	bool jumps = is_indirect(at, X86_DOES_JUMP);

	if (at->opcode == X86_MOVE_TO_REGISTER && at->reg == X86_RBP && !at->is_memory &&
	    at->base == X86_RSP)
		return settle(search, (struct hotspot_rule){
					      RULE_METHOD_ENTRY, load(path, above_sp(path, WORD)),
					      registers[X86_R13], load(path, registers[X86_RSP]) });
	if (jumps && !at->is_memory)
		return settle(search,
			      (struct hotspot_rule){ RULE_PART_FRAME, registers[at->base],
						     registers[X86_RSP], registers[X86_RBP] });
	if (!jumps && !x86_instruction_is_call(at) && at->opcode != X86_LEAVE &&
	    path->quiet++ < QUIET_INSTRUCTIONS) {
		enum outcome outcome = follow(search, path, at);

		if (outcome != DEAD_END)
			return outcome;
	}
	return settle(search, (struct hotspot_rule){ .kind = RULE_WHOLE_FRAME });
}

static bool fetch(struct search *search, uint64_t address, struct x86_instruction *instruction)
{
	const struct hotspot_code *code = search->code;

	if (!is_inside(code, address))
		return false;
	if (address < search->window_start ||
	    MIN(address + X86_LONGEST_INSTRUCTION, code->end) > search->window_end) {
		size_t size = MIN(code->end - address, WINDOW_SIZE);

		search->window_start = search->window_end = address;
		if (!code->read(code->context, address, search->window, size))
			return false;
		search->window_end += size;
	}
	return x86_instruction_decode(cursor_over(search->window + (address - search->window_start),
						  search->window_end - address),
				      instruction);
}

static enum outcome advance(struct search *search, struct path *path)
{
	const struct hotspot_code *code = search->code;
	struct x86_instruction at;

	if (!fetch(search, path->address, &at))
		return DEAD_END;
	path->address += at.size;
	if (code->kind == CODE_INTERPRETER)
		return follow_interpreter(search, path, &at);
	return code->kind == CODE_COMPILED && code->frame_size ? follow_compiled(search, path, &at)
							       : follow_stub(search, path, &at);
}

static void find_rule(struct search *search, uint64_t address)
{
	struct path path = { address, .last_popped = X86_NO_BASE };

	for (unsigned i = 0; i < X86_REGISTERS; i++)
		path.registers[i].base = (uint16_t)i;
	for (unsigned i = 0; i < MOST_INSTRUCTIONS; i++) {
		enum outcome outcome = advance(search, &path);

		if (outcome == SETTLED || (outcome == DEAD_END && !search->fork_count))
			break;
		if (outcome == DEAD_END)
			path = search->forks[--search->fork_count];
	}
}

struct way {
	uint64_t place;		       /* the first with a scope that it comes to, or UINT64_MAX */
	uint64_t loop_start, loop_end; /* of the first loop without one that it has gone round */
};

/*
 * A scope describes the code before it. But what follows a jump in memory may be any other part of
 * the method, and the end of a loop belongs with its start. A way out that passes no scope takes
 * the first in memory, which is as a rule that of a trap for its own checks.
 */
static struct way find_way(struct search *search, uint64_t address)
{
	const struct hotspot_code *code = search->code;
	uint64_t first = code->next_described(code->context, address + 1);
	struct way way = { .place = first };
	struct x86_instruction at;

	search->jump_count = 0;
	for (unsigned i = 0; i < LONGEST_WAY && address < way.place; i++) {
		if (!fetch(search, address, &at) || at.opcode == X86_RETURN ||
		    at.opcode == X86_HALT)
			return (struct way){ first, way.loop_start, way.loop_end };
		address += at.size;

		uint64_t target = address + (uint64_t)at.immediate;
		bool always_jumps = at.opcode == X86_JUMP_LONG || at.opcode == X86_JUMP_SHORT;
		if (address >= way.place || !(always_jumps || (is_branch(&at) && target < address)))
			continue;
		if (is_inside(code, target) && note_jump(search, target)) {
			way.place = code->next_described(code->context, (address = target) + 1);
			continue;
		}
		if (is_inside(code, target) && !way.loop_end)
			way = (struct way){ way.place, target, address };
		if (always_jumps)
			return (struct way){ first, way.loop_start, way.loop_end };
	}
	return way;
}

/*
 * For a collector with short pauses, C2 puts a loop inside another that polls now and then. If that
 * has only one round, just its poll is left. Any other poll is that of another loop.
 */
static bool ends_at_own_poll(struct search *search, struct way way)
{
	struct x86_instruction at;

	if (!fetch(search, way.place, &at) || at.opcode != X86_TEST || !at.is_memory)
		return false;

	struct way onward = find_way(search, way.place);
	if (onward.loop_start < way.loop_end && onward.loop_end > way.loop_start)
		return true;
	return way.place - way.loop_end <= FARTHEST_POLL &&
	       (way.place < onward.loop_start || way.place >= onward.loop_end);
}

struct hotspot_outlook hotspot_lookahead(const struct hotspot_code *code, uint64_t address)
{
	struct search search; /* most of it is not worth clearing */

	search.code = code;
	search.rule = (struct hotspot_rule){ .kind = RULE_NONE };
	search.fork_count = search.jump_count = 0;
	search.window_start = search.window_end = 0;
	find_rule(&search, address);

	/* A prologue or an epilogue is the method's own, whatever code comes next. */
	if (code->kind != CODE_COMPILED || search.rule.kind == RULE_PART_FRAME)
		return (struct hotspot_outlook){ search.rule, .described = UINT64_MAX };

	struct way way = find_way(&search, address);
	bool is_in_loop = address >= way.loop_start && address < way.loop_end;
	return (struct hotspot_outlook){ search.rule, way.place,
					 is_in_loop && !ends_at_own_poll(&search, way) };
}

struct hotspot_rule hotspot_rule_of_frame(enum x86_register base, uint32_t size)
{
	int32_t top = (int32_t)size;

	return (struct hotspot_rule){ RULE_WHOLE_FRAME,
				      { top - WORD, base, true },
				      { top, base, false },
				      { top - 2 * WORD, base, true } };
}
