#include "resolve/runtime/hotspot/hotspot_step.h"

enum {
	WORD = 8,
	LARGEST_FRAME = 1 << 20,
	/* A method's arguments, of which there are at most 255, and a ContinuationEntry. */
	FURTHEST_CARRIER = 288 * WORD,
};

struct unwinding {
	struct hotspot_sites *sites;
	const struct hotspot_layout *layout;
	uint64_t time;
	struct runtime_step *step;
	uint64_t sp, fp;
};

static enum step_result read_stack(const struct unwinding *walk, uint64_t address, uint64_t *value)
{
	if (user_stack_read(walk->step->stack, address, value))
		return STEP_DONE;
	return address - walk->sp < LARGEST_FRAME ? STEP_OUT_OF_BYTES : STEP_FAILED;
}

static enum step_result evaluate(const struct unwinding *walk, struct hotspot_value value,
				 uint64_t *result)
{
	const struct frame *frame = walk->step->frame;

	if (value.base >= X86_REGISTERS)
		return STEP_FAILED;
	if (!frame_knows(frame, x86_dwarf_number(value.base)))
		return STEP_NEEDS_REGISTER;
	*result = frame->registers[x86_dwarf_number(value.base)] + (uint64_t)value.offset;
	return value.is_loaded ? read_stack(walk, *result, result) : STEP_DONE;
}

static struct hotspot_site *site_at(const struct unwinding *walk, uint64_t address, bool is_return)
{
	return hotspot_sites_find(
		walk->sites, (struct hotspot_sighting){ address, is_return, .time = walk->time });
}

/* The frames of these are found by their frame pointer alone. */
static bool needs_no_sp(const struct hotspot_layout *layout, uint64_t ip)
{
	return hotspot_is_interpreter(layout, ip) || ip == layout->call_stub_return;
}

/* Only a stub can have been called by native code. */
static enum step_result return_to(const struct unwinding *walk, const struct hotspot_site *from,
				  uint64_t ip, uint64_t sp, uint64_t fp)
{
	bool is_stub = from && from->blob && from->kind == BLOB_STUB;

	if (sp < walk->sp + walk->step->facts->is_at_call || sp - walk->sp > LARGEST_FRAME ||
	    (!is_stub && !hotspot_heap_of(walk->layout, ip)))
		return STEP_FAILED;
	return frame_return_to(walk->step->frame, ip, sp, fp);
}

static enum step_result apply_rule(const struct unwinding *walk, const struct hotspot_site *site)
{
	const struct hotspot_rule *rule = &site->rule;
	uint64_t ip = 0, sp = walk->sp + WORD, fp = 0;
	enum step_result result = rule->kind ? evaluate(walk, rule->ip, &ip) : STEP_FAILED;
	bool keeps_fp = needs_no_sp(walk->layout, ip);

	/* An adapter's r13 is the caller's sp only if that is compiled. */
	if (result == STEP_DONE &&
	    (!keeps_fp || rule->sp.base == X86_RSP || rule->sp.base == X86_RBP))
		result = evaluate(walk, rule->sp, &sp);
	if (result == STEP_DONE)
		result = evaluate(walk, rule->fp, &fp);
	if (result != STEP_DONE)
		return result;
	/* The deoptimiser's callers are interpreted only while they are being filled in. */
	if (keeps_fp && site->kind == BLOB_DEOPTIMISER)
		return STEP_FAILED;
	return return_to(walk, site, ip, sp, fp);
}

/* A method's entry pushes these one by one, and has them in registers until then. */
static enum step_result read_slot(const struct unwinding *walk, int16_t offset,
				  enum x86_register source, uint64_t *value)
{
	uint64_t slot = walk->fp + (uint64_t)offset;

	if (slot >= walk->sp)
		return read_stack(walk, slot, value);
	return walk->step->facts->is_at_call
		       ? STEP_FAILED
		       : evaluate(walk, (struct hotspot_value){ .base = source }, value);
}

static enum step_result leave_interpreted_frame(const struct unwinding *walk)
{
	const struct hotspot_layout *layout = walk->layout;
	const struct frame *frame = walk->step->frame;
	uint64_t *words = walk->step->facts->words, ip = 0, sp = 0, fp = 0, method = 0;

	if (!frame_knows(frame, x86_dwarf_number(X86_RBP)) || walk->fp < walk->sp ||
	    walk->fp % WORD)
		return STEP_FAILED;

	enum step_result result = read_slot(walk, layout->frame.method, X86_RBX, &method);
	if (result == STEP_DONE)
		result = read_slot(walk, layout->frame.caller_sp, X86_R13, &sp);
	if (result == STEP_DONE)
		result = read_stack(walk, walk->fp, &fp);
	if (result == STEP_DONE)
		result = read_stack(walk, walk->fp + WORD, &ip);
	if (result != STEP_DONE)
		return result;
	if (sp <= walk->fp || !hotspot_heap_of(layout, ip))
		return STEP_FAILED;
	words[WORD_METHOD] = method;
	if (walk->fp + (uint64_t)layout->frame.bytecode >= walk->sp)
		read_stack(walk, walk->fp + (uint64_t)layout->frame.bytecode,
			   &words[WORD_BYTECODE]);
	if (!walk->step->facts->is_at_call)
		words[WORD_LIVE_BYTECODE] = frame->registers[x86_dwarf_number(X86_R13)];
	return return_to(walk, NULL, ip, sp, fp);
}

static enum step_result leave_interpreter(const struct unwinding *walk, uint64_t ip)
{
	struct frame_facts *facts = walk->step->facts;
	const struct hotspot_site *site = facts->is_at_call ? NULL : site_at(walk, ip, false);

	if (!site || site->rule.kind == RULE_WHOLE_FRAME)
		return leave_interpreted_frame(walk);
	if (site->rule.kind == RULE_METHOD_ENTRY)
		facts->words[WORD_METHOD] = walk->step->frame->registers[x86_dwarf_number(X86_RBX)];
	else if (site->rule.kind == RULE_PART_FRAME)
		facts->words[WORD_LIVE_BYTECODE] = HOTSPOT_NO_FRAME;
	return apply_rule(walk, site);
}

static bool runs_continuation(const struct unwinding *walk, uint64_t ip, uint64_t sp, uint64_t fp)
{
	struct hotspot_sites *sites = walk->sites;
	uint64_t address;

	if (hotspot_is_interpreter(walk->layout, ip)) {
		const struct hotspot_method *method =
			fp > sp && user_stack_read(walk->step->stack,
						   fp + (uint64_t)walk->layout->frame.method,
						   &address)
				? hotspot_methods_find(&sites->methods, sites->vm, address,
						       walk->time)
				: NULL;

		return method && method->runs_continuation;
	}

	struct hotspot_site *site = site_at(walk, ip, true);
	if (site && site->role == SITE_DEOPTIMISED &&
	    user_stack_read(walk->step->stack, sp + (uint64_t)site->blob->original_pc, &address))
		site = site_at(walk, address, true);
	return site && site->blob && hotspot_sites_name(sites, site, walk->time) &&
	       site->runs_continuation;
}

/*
 * Only the thread says where a continuation was entered, and by now it may have left it. But the
 * entry is just above, and returns to the one method that makes such entries.
 */
static enum step_result find_carrier(const struct unwinding *walk)
{
	for (uint64_t sp = walk->sp + 2 * WORD; sp < walk->sp + FURTHEST_CARRIER; sp += WORD) {
		uint64_t ip, fp;

		if (!user_stack_read(walk->step->stack, sp - WORD, &ip) ||
		    !user_stack_read(walk->step->stack, sp - 2 * WORD, &fp))
			return STEP_OUT_OF_BYTES;
		if (hotspot_heap_of(walk->layout, ip) && runs_continuation(walk, ip, sp, fp))
			return frame_return_to(walk->step->frame, ip, sp, fp);
	}
	return STEP_FAILED;
}

static enum step_result leave_blob(const struct unwinding *walk, uint64_t ip)
{
	const struct hotspot_site *site = site_at(walk, ip, walk->step->facts->is_at_call);

	if (!site)
		return STEP_FAILED;
	if (site->kind == BLOB_CONTINUATION && site->role != SITE_NO_CALL)
		return find_carrier(walk);
	if (site->role == SITE_DEOPTIMISED) {
		enum step_result result =
			read_stack(walk, walk->sp + (uint64_t)site->blob->original_pc, &ip);

		if (result != STEP_DONE)
			return result;
		if (ip > site->blob->code && ip < site->blob->end)
			walk->step->address = ip - 1;
	}
	return apply_rule(walk, site);
}

enum step_result hotspot_step(struct hotspot_sites *sites, uint64_t time, struct runtime_step *step)
{
	const struct frame *frame = step->frame;
	struct unwinding walk = { sites,
				  &sites->vm->layout,
				  time,
				  step,
				  frame->registers[x86_dwarf_number(X86_RSP)],
				  frame->registers[x86_dwarf_number(X86_RBP)] };
	uint64_t ip = step->address + step->facts->is_at_call;

	if (!hotspot_heap_of(walk.layout, step->address))
		return STEP_DECLINED;
	return hotspot_is_interpreter(walk.layout, ip) ? leave_interpreter(&walk, ip)
						       : leave_blob(&walk, ip);
}
