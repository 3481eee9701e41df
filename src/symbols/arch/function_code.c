#include "symbols/arch/function_code.h"

#include "symbols/arch/arch.h"

enum {
	LARGEST_FUNCTION = 4 << 20,
	/* How many instructions a probe may move on. */
	LONGEST_MOVE = 16,
	LONGEST_GO_PROLOGUE = 8,
};

#define CALLERS_REGISTERS (1U << REGISTER_FP | (uint32_t)HAS_LINK_REGISTER << REGISTER_LINK)

static bool decode_span(const struct object_file *file, struct code_span span,
			operation_vec *operations)
{
	size_t size = MIN(span.size, LARGEST_FUNCTION);
	uint8_t *bytes = xmalloc(size + 1);
	bool is_whole = object_file_read(file, span.start, bytes, size) &&
			operations_decode(operations, bytes, size, span.start) && size == span.size;

	free(bytes);
	return is_whole;
}

static bool is_frameless(struct unwind_row row)
{
	return row.rule == UNWIND_NONE || row.rule == UNWIND_PLT ||
	       (row.rule == UNWIND_FROM_SP && row.cfa_offset == ENTRY_CFA_OFFSET);
}

bool function_code_is_frameless_at(const struct function_code *code, uint64_t address)
{
	return is_frameless(unwind_table_find(&code->file->unwind, address));
}

/* Without a name, a cold part shows by being jumped into while the frame stands. */
static bool leads_to_cold_part(const struct function_code *code, const struct operation *jump)
{
	const struct symbol *symbol = symbol_table_find(&code->file->symbols, jump->target);

	if (symbol)
		return strstr(symbol_name(&code->file->symbols, symbol), ".cold");
	return !function_code_is_frameless_at(code, jump->address) ||
	       object_file_span(code->file, jump->target).start != jump->target;
}

static int compare_operations(const void *left, const void *right)
{
	const struct operation *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

/* Compilers jump over a lock prefix when a program has only one thread. */
static bool is_boundary(const struct function_code *code, uint64_t address)
{
	const struct operation *before = function_code_at(code, address - 1);

	return function_code_at(code, address) || (before && before->fit == FIT_NONE);
}

static const char *check_boundaries(const struct function_code *code)
{
	const struct unwind_table *table = &code->file->unwind;
	struct unwind_row first = unwind_table_find(table, code->entry);

	/* Its unwind entry starts a byte early. */
	if (first.rule == UNWIND_SIGNAL)
		return "it is the trampoline that signal handlers return to";
	vec_foreach(operation, &code->operations)
		if (function_code_holds(code, operation->target) &&
		    !is_boundary(code, operation->target))
			return "a jump goes into the middle of an instruction";
	for (size_t i = vec_count_up_to(&table->rows, offset, code->spans[0].start - table->base);
	     i < table->rows.count && !code->file->is_go; i++) {
		uint64_t address = table->base + table->rows.items[i].offset;

		if (!span_holds(code->spans[0], address))
			break;
		if (!function_code_at(code, address))
			return "its instructions disagree with its unwind table";
	}
	return function_code_at(code, code->entry) ? NULL
						   : "its entry is in the middle of an instruction";
}

struct function_code function_code_read(struct object_file *file, uint64_t entry)
{
	struct function_code code = { file, entry, .spans[0] = object_file_span(file, entry) };

	if (!code.spans[0].size) {
		decode_span(file, (struct code_span){ entry, LONGEST_OPERATION }, &code.operations);
		code.doubt = "where it ends is unknown";
		return code;
	}

	bool is_whole = decode_span(file, code.spans[0], &code.operations);
	vec_foreach(jump, &code.operations)
		if (!code.spans[1].size && operation_is_branch(jump) && jump->target &&
		    !span_holds(code.spans[0], jump->target) && leads_to_cold_part(&code, jump))
			code.spans[1] = object_file_span(file, jump->target);
	if (code.spans[1].size)
		is_whole &= decode_span(file, code.spans[1], &code.operations);
	vec_sort(&code.operations, compare_operations);
	code.doubt = is_whole ? check_boundaries(&code) : "some of its bytes are not instructions";
	return code;
}

void function_code_free(struct function_code *code)
{
	vec_free(&code->operations);
}

bool function_code_holds(const struct function_code *code, uint64_t address)
{
	return span_holds(code->spans[0], address) || span_holds(code->spans[1], address);
}

const struct operation *function_code_at(const struct function_code *code, uint64_t address)
{
	size_t after = vec_count_up_to(&code->operations, address, address);

	return after && code->operations.items[after - 1].address == address
		       ? &code->operations.items[after - 1]
		       : NULL;
}

static bool any_jumps_to(const operation_vec *operations, uint64_t address)
{
	vec_foreach(operation, operations)
		if (operation->target == address && operation_is_branch(operation))
			return true;
	return false;
}

bool function_code_jumps_to(const struct function_code *code, uint64_t address)
{
	return any_jumps_to(&code->operations, address);
}

static bool has_jump_table(const struct function_code *code)
{
	vec_foreach(operation, &code->operations)
		if (operation->flow == OP_JUMP && !operation->target &&
		    operation->target_place.base != REGISTER_IP)
			return true;
	return false;
}

/* The instruction that follows without a gap, or NULL. */
static const struct operation *next_of(const struct function_code *code,
				       const struct operation *operation)
{
	return function_code_at(code, operation_end(operation));
}

/* Hand-written functions jump into their neighbours. */
static operation_vec decode_neighbours(const struct function_code *code)
{
	operation_vec operations = { 0 };

	for (uint64_t at = code->entry - MIN(code->entry, SHORT_JUMP_REACH);
	     at < code->entry + 2 * (uint64_t)SHORT_JUMP_REACH;) {
		struct code_span span = object_file_span(code->file, at);

		if (span.size && span.start != code->spans[0].start)
			decode_span(code->file, span, &operations);
		at = span.size ? span.start + span.size : at + 1;
	}
	return operations;
}

/* Go runs a function again from its start when it has had to grow the stack. */
static const struct operation *skip_stack_check(const struct function_code *code,
						const struct operation *start)
{
	const struct operation *operation = start, *checked = start;

	for (size_t i = 0; operation && i < LONGEST_GO_PROLOGUE; i++) {
		const struct operation *grow = operation->flow == OP_BRANCH
						       ? function_code_at(code, operation->target)
						       : NULL;

		while (grow && (grow->flow == OP_PLAIN || grow->flow == OP_CALL))
			grow = next_of(code, grow);
		if (operation->flow != OP_PLAIN && !(grow && grow->target == code->entry))
			break;
		operation = next_of(code, operation);
		if (grow && operation)
			checked = operation;
	}
	return checked;
}

static bool frame_size_at(const struct function_code *code, uint64_t address, uint32_t written,
			  uint32_t *size)
{
	struct unwind_row row = unwind_table_find(&code->file->unwind, address);

	*size = 0;
	if (!(written >> REGISTER_SP & 1))
		return true;
	*size = row.cfa_offset - (uint32_t)ENTRY_CFA_OFFSET;
	return row.rule == UNWIND_FROM_SP && row.cfa_offset > ENTRY_CFA_OFFSET;
}

static bool is_brief(const struct function_code *code, const struct operation *operation)
{
	struct unwind_row row = unwind_table_find(&code->file->unwind, operation->address);

	return operation->pace == PACE_BRIEF ||
	       (operation->pace == PACE_BRIEF_WITH_FRAME_POINTER && row.rule == UNWIND_FROM_FP);
}

/* A stepped probe only costs more, and that is accounted for. A late one gives a wrong time. */
static bool may_move_past(const struct function_code *code, const struct operation *operation,
			  bool has_site)
{
	return operation->fit != FIT_EMULATED && operation->flow == OP_PLAIN &&
	       (!has_site || is_brief(code, operation));
}

struct entry_site function_code_entry(const struct function_code *code, uint32_t needed)
{
	const struct operation *start = function_code_at(code, code->entry);
	struct entry_site best = { .is_in_loop = !code->file->is_go &&
						 function_code_jumps_to(code, code->entry) };
	operation_vec neighbours = { 0 };
	uint32_t written = 0, frame_size = 0;

	if (start && code->file->is_go && !code->doubt)
		start = skip_stack_check(code, start);
	for (const struct operation *at = start; at && at < start + LONGEST_MOVE;
	     at = next_of(code, at)) {
		if (at == start + 1)
			neighbours = decode_neighbours(code);
		if (at != start && (code->doubt || written & (needed | CALLERS_REGISTERS) ||
				    !frame_size_at(code, at->address, written, &frame_size) ||
				    function_code_jumps_to(code, at->address) ||
				    any_jumps_to(&neighbours, at->address) ||
				    object_file_may_jump_to(code->file, at->address)))
			break;
		/* A jump table may lead anywhere, but not back to where registers are saved. */
		if (at->fit < (best.operation ? best.operation->fit : FIT_NONE) &&
		    (at == start || at->saves_register || !has_jump_table(code)))
			best = (struct entry_site){ at, frame_size, best.is_in_loop, best.is_late };
		if (!may_move_past(code, at, best.operation))
			break;
		best.is_late |= !is_brief(code, at);
		written |= at->written;
	}
	vec_free(&neighbours);
	return best;
}

const struct operation *function_code_cheapest_from(const struct function_code *code,
						    const struct operation *start, bool *is_late)
{
	const struct operation *best = NULL;

	*is_late = false;
	for (const struct operation *at = start; at && at < start + LONGEST_MOVE;
	     at = next_of(code, at)) {
		if (at->fit < (best ? best->fit : FIT_NONE))
			best = at;
		if (!may_move_past(code, at, best))
			break;
		*is_late |= !is_brief(code, at);
	}
	return best;
}
