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
	MOST_STORES = 40,
	MOST_FORKS = 16,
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
	struct hotspot_route route;
	struct hotspot_rule rule;
	struct path forks[MOST_FORKS]; /* branches not taken yet */
	unsigned fork_count;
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
	int64_t size = search->route.code->frame_size;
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
	bool was_whole = search->route.code->frame_size && sp.base == X86_RSP &&
			 sp.offset >= (int64_t)search->route.code->frame_size;

	if (sp.base >= X86_REGISTERS)
		return DEAD_END;
	return settle(search, (struct hotspot_rule){ was_whole ? RULE_WHOLE_FRAME : RULE_PART_FRAME,
						     load(path, path->registers[X86_RSP]), sp,
						     path->registers[X86_RBP] });
}

static enum outcome jump(struct search *search, struct path *path, uint64_t target)
{
	if (!hotspot_code_has(search->route.code, target)) {
		enum outcome outcome = settle_outside(search, path, above_sp(path, WORD));

		/* A stub may throw with its frame in place, so another way out is surer. */
		return search->fork_count ? DEAD_END : outcome;
	}
	path->address = target;
	return hotspot_route_jump(&search->route, target) ? GOES_ON : DEAD_END;
}

/* When too many are waiting, the latest are the likeliest to leave a loop. */
static void fork_at(struct search *search, const struct path *path, uint64_t target)
{
	if (target < path->address || !hotspot_code_has(search->route.code, target))
		return;
	search->fork_count -= search->fork_count == MOST_FORKS;
	search->forks[search->fork_count] = *path;
	search->forks[search->fork_count++].address = target;
}

static bool is_indirect(const struct x86_instruction *at, unsigned does)
{
	return at->opcode == X86_INDIRECT && at->reg % 8 == does;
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
		if (x86_instruction_is_branch(at) && search->route.code->kind != CODE_COMPILED &&
		    search->route.code->kind != CODE_INTERPRETER)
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
	const struct hotspot_code *code = search->route.code;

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
	const struct hotspot_code *code = search->route.code;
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

static enum outcome advance(struct search *search, struct path *path)
{
	const struct hotspot_code *code = search->route.code;
	struct x86_instruction at;

	if (!hotspot_route_fetch(&search->route, path->address, &at))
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

struct hotspot_outlook hotspot_lookahead(const struct hotspot_code *code, uint64_t address)
{
	struct search search; /* most of it is not worth clearing */

	hotspot_route_start(&search.route, code);
	search.rule = (struct hotspot_rule){ .kind = RULE_NONE };
	search.fork_count = 0;
	find_rule(&search, address);

	/* A prologue or an epilogue is the method's own, whatever code comes next. */
	bool is_in_body = code->kind == CODE_COMPILED && search.rule.kind != RULE_PART_FRAME;
	return (struct hotspot_outlook){
		search.rule, is_in_body ? hotspot_origin_find(&search.route, address)
					: (struct hotspot_origin){ .described = UINT64_MAX }
	};
}

struct hotspot_rule hotspot_rule_of_frame(enum x86_register base, uint32_t size)
{
	int32_t top = (int32_t)size;

	return (struct hotspot_rule){ RULE_WHOLE_FRAME,
				      { top - WORD, base, true },
				      { top, base, false },
				      { top - 2 * WORD, base, true } };
}
