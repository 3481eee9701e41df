/*
 * libdw can answer for one address, but runs the function's program from the top each time. One
 * pass over it all is what makes flattening a large file quick.
 */
#include "symbols/unwind/cfi_program.h"

#include "symbols/arch/arch.h"
#include "symbols/unwind/cfi_expression.h"

#include <dwarf.h>

enum {
	MAX_REMEMBERED = 16,
	OPERAND_MASK = 0x3f
};

enum saved_how {
	UNCHANGED,
	UNDEFINED,
	AT_OFFSET,
	ELSEWHERE
};

struct saved {
	enum saved_how how;
	int64_t offset;
};

/* Only these registers matter to a simple rule. */
enum tracked {
	TRACKED_FP,
	TRACKED_SP,
	TRACKED_RETURN,
	UNTRACKED,
	TRACKED_COUNT
};

struct frame_state {
	uint64_t cfa_register;
	int64_t cfa_offset;
	bool cfa_is_expression;
	unsigned plt_push_offset;
	struct saved saved[TRACKED_COUNT];
};

struct machine {
	struct unwind_table *table;
	const struct cfi_common *common;
	struct cursor code;
	uint64_t address;
	struct frame_state state, initial, remembered[MAX_REMEMBERED];
	size_t remembered_count;
};

static enum tracked tracked(const struct machine *machine, uint64_t number)
{
	if (number == machine->common->return_register)
		return TRACKED_RETURN;
	return number == REGISTER_FP ? TRACKED_FP : number == REGISTER_SP ? TRACKED_SP : UNTRACKED;
}

static bool is_near(struct saved saved)
{
	return saved.how == AT_OFFSET && saved.offset && saved.offset >= INT16_MIN &&
	       saved.offset <= INT16_MAX;
}

/* The CFI of glibc's lazy resolver on arm64 leaves out the pair that the PLT has pushed. */
static bool is_lazy_resolver(const struct frame_state *state)
{
	return HAS_LINK_REGISTER && state->saved[TRACKED_RETURN].how == AT_OFFSET &&
	       state->saved[TRACKED_RETURN].offset == 8;
}

static struct unwind_row flatten(const struct frame_state *state, bool is_signal_frame)
{
	struct saved fp = state->saved[TRACKED_FP], caller = state->saved[TRACKED_RETURN];
	struct unwind_row row = { .rule = UNWIND_COMPLEX };

	if (caller.how == UNDEFINED)
		return (struct unwind_row){ .rule = UNWIND_END };
	if (is_signal_frame)
		return (struct unwind_row){ .rule = UNWIND_SIGNAL };
	if (!(is_near(caller) || (HAS_LINK_REGISTER && caller.how == UNCHANGED)) ||
	    (fp.how > UNDEFINED && !is_near(fp)) || state->saved[TRACKED_SP].how > UNDEFINED)
		return row;

	if (state->cfa_is_expression) {
		if (!state->plt_push_offset)
			return row;
		row.rule = UNWIND_PLT;
		row.cfa_offset = state->plt_push_offset % PLT_STUB_SIZE;
	} else {
		if ((state->cfa_register != REGISTER_SP && state->cfa_register != REGISTER_FP) ||
		    state->cfa_offset < 0 || state->cfa_offset > LARGEST_CFA_OFFSET)
			return row;
		row.rule = state->cfa_register == REGISTER_SP ? UNWIND_FROM_SP : UNWIND_FROM_FP;
		row.cfa_offset = (uint64_t)state->cfa_offset & LARGEST_CFA_OFFSET;
	}
	row.fp_offset = (int16_t)(fp.how == AT_OFFSET ? fp.offset : 0);
	row.return_offset = (int16_t)caller.offset;
	if (row.rule == UNWIND_FROM_SP && is_lazy_resolver(state)) {
		row.cfa_offset = (row.cfa_offset + 16U) & LARGEST_CFA_OFFSET;
		row.return_offset = -8;
		row.fp_offset = (int16_t)(row.fp_offset ? row.fp_offset - 16 : 0);
	}
	return row;
}

static void advance(struct machine *machine, uint64_t steps)
{
	uint64_t start = vec_last(&machine->table->ranges)->start;
	/* Its first rule comes after its landing pad, and holds there too. */
	bool is_late = is_lazy_resolver(&machine->state) && machine->address == start + 4;

	unwind_table_add_row(machine->table, is_late ? start : machine->address,
			     flatten(&machine->state, machine->common->is_signal_frame));
	machine->address += steps * machine->common->code_alignment;
}

static int64_t read_factored(struct machine *machine, bool is_signed)
{
	return (int64_t)(cursor_leb128(&machine->code, is_signed) *
			 (uint64_t)machine->common->data_alignment);
}

static void save(struct machine *machine, uint64_t number, enum saved_how how, int64_t offset)
{
	machine->state.saved[tracked(machine, number)] = (struct saved){ how, offset };
}

static void restore(struct machine *machine, uint64_t number)
{
	machine->state.saved[tracked(machine, number)] =
		machine->initial.saved[tracked(machine, number)];
}

/* Its simple rules still hold. */
static void keep_from_libunwind(const struct machine *machine)
{
	vec_last(&machine->table->ranges)->entry = 0;
}

/* It is empty if it is cut short. */
static struct cursor take_expression(struct machine *machine)
{
	uint64_t size = cursor_uleb(&machine->code);
	const uint8_t *bytes = cursor_take(&machine->code, size);
	struct cursor expression = cursor_over(bytes, bytes ? size : 0);

	if (!cfi_expression_is_harmless(expression))
		keep_from_libunwind(machine);
	return expression;
}

/* The instructions whose first operand is a register that they give a rule for. */
static bool run_register_rule(struct machine *machine, uint8_t opcode)
{
	struct cursor *code = &machine->code;
	uint64_t number = cursor_uleb(code);

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		save(machine, number, AT_OFFSET,
		     read_factored(machine, opcode == DW_CFA_offset_extended_sf));
		return true;
	case DW_CFA_restore_extended:
		restore(machine, number);
		return true;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		save(machine, number, opcode == DW_CFA_undefined ? UNDEFINED : UNCHANGED, 0);
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		take_expression(machine);
		save(machine, number, ELSEWHERE, 0);
		return true;
	case DW_CFA_register:
		if (cursor_uleb(code) >= REGISTER_COUNT)
			keep_from_libunwind(machine);
		save(machine, number, ELSEWHERE, 0);
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_GNU_negative_offset_extended:
		cursor_uleb(code);
		save(machine, number, ELSEWHERE, 0);
		return true;
	default:
		return false;
	}
}

static void define_cfa_expression(struct machine *machine)
{
	struct cursor expression = take_expression(machine);
	size_t size = cursor_left(&expression);

	machine->state.cfa_is_expression = true;
	machine->state.plt_push_offset = size ? arch_plt_push_offset(expression.at, size) : 0;
}

static bool run_extended(struct machine *machine, uint8_t opcode)
{
	struct frame_state *state = &machine->state;
	struct cursor *code = &machine->code;

	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* a signature is taken off in any case */
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(machine, cursor_number(code, (size_t)1 << (opcode - DW_CFA_advance_loc1)));
		return true;
	case DW_CFA_remember_state:
		if (machine->remembered_count == MAX_REMEMBERED)
			return false;
		machine->remembered[machine->remembered_count++] = *state;
		return true;
	case DW_CFA_restore_state:
		if (!machine->remembered_count)
			return false;
		*state = machine->remembered[--machine->remembered_count];
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		state->cfa_register = cursor_uleb(code);
		state->cfa_is_expression = false;
		if (opcode != DW_CFA_def_cfa_register)
			state->cfa_offset = opcode == DW_CFA_def_cfa ? (int64_t)cursor_uleb(code)
								     : read_factored(machine, true);
		return true;
	case DW_CFA_def_cfa_offset:
		state->cfa_offset = (int64_t)cursor_uleb(code);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		state->cfa_offset = read_factored(machine, true);
		return true;
	case DW_CFA_def_cfa_expression:
		define_cfa_expression(machine);
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		return true;
	default:
		return run_register_rule(machine, opcode);
	}
}

static bool run(struct machine *machine, struct cursor code)
{
	for (machine->code = code; cursor_left(&machine->code);) {
		uint8_t opcode = cursor_u8(&machine->code), operand = opcode & OPERAND_MASK;

		switch (opcode - operand) {
		case DW_CFA_advance_loc:
			advance(machine, operand);
			break;
		case DW_CFA_offset:
			save(machine, operand, AT_OFFSET, read_factored(machine, false));
			break;
		case DW_CFA_restore:
			restore(machine, operand);
			break;
		default:
			if (!run_extended(machine, opcode))
				return false;
		}
	}
	return !machine->code.failed;
}

void cfi_program_run(struct unwind_table *table, const struct cfi_common *common,
		     struct cursor instructions, uint64_t start)
{
	struct machine machine;

	/* Field by field, since `remembered` is large and need not be cleared. */
	machine.table = table;
	machine.common = common;
	machine.address = start;
	machine.state = machine.initial = (struct frame_state){ 0 };
	machine.remembered_count = 0;

	bool understood = run(&machine, common->instructions);
	machine.initial = machine.state;
	understood = understood && run(&machine, instructions);
	if (understood)
		advance(&machine, 0);
	else
		unwind_table_add_row(table, machine.address,
				     (struct unwind_row){ .rule = UNWIND_COMPLEX });
	if (!understood || common->return_register >= REGISTER_COUNT)
		keep_from_libunwind(&machine);
}
