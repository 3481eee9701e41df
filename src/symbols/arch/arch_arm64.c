#include "symbols/arch/arch.h"
#include "symbols/arch/encoding_arm64.h"

#include <asm/perf_regs.h>

const uint64_t arch_perf_registers = (UINT64_C(1) << (PERF_REG_ARM64_PC + 1)) - 1;

void arch_registers_from_perf(const uint64_t *sampled, uint64_t registers[REGISTER_COUNT])
{
	memcpy(registers, sampled, REGISTER_COUNT * sizeof(*registers));
}

uint64_t arch_unknown_registers(UNUSED const uint64_t registers[REGISTER_COUNT])
{
	return 0;
}

bool arch_is_in_system_call(UNUSED const uint64_t registers[REGISTER_COUNT])
{
	/* Nothing in the registers tells. The instruction after an svc has the same rule. */
	return false;
}

uint64_t arch_call_target(const uint8_t *code, uint64_t address)
{
	return a64_is_call(a64_at(code, 0)) ? a64_target(a64_at(code, 0), address) : 0;
}

uint64_t arch_jump_target(const uint8_t *code, uint64_t address)
{
	return a64_is_jump(a64_at(code, 0)) ? a64_target(a64_at(code, 0), address) : 0;
}

/* None reaches far enough. */
uint64_t arch_far_conditional_target(UNUSED const uint8_t *code, UNUSED uint64_t address)
{
	return 0;
}

size_t arch_landing_pad_size(const uint8_t *code, size_t size)
{
	return size >= A64_SIZE && a64_is(a64_at(code, 0), 0xffffff3f, 0xd503241f) ? A64_SIZE : 0;
}

uint64_t arch_plt_slot(const uint8_t *stub, size_t size, uint64_t address)
{
	size_t at = arch_landing_pad_size(stub, size);

	/* adrp x16, page; ldr x17, [x16, offset] */
	if (at + 2 * (size_t)A64_SIZE > size ||
	    !a64_is(a64_at(stub + at, 0), 0x9f00001f, 0x90000010) ||
	    !a64_is(a64_at(stub + at, 1), 0xffc003ff, 0xf9400211))
		return 0;
	return a64_address(a64_at(stub + at, 0), address + at) +
	       a64_field(a64_at(stub + at, 1), 10, 12) * sizeof(uint64_t);
}

bool arch_plt_is_lazy(const uint8_t *code, size_t size)
{
	/* stp x16, x30, [sp, -16]! */
	return size >= PLT_HEADER_SIZE &&
	       a64_at(code + arch_landing_pad_size(code, size), 0) == 0xa9bf7bf0;
}

unsigned arch_plt_push_offset(UNUSED const uint8_t *expression, UNUSED size_t size)
{
	return 0;
}

/* What is known of the frame at one instruction. */
struct step {
	bool is_reached, starts_function;
	struct unwind_row row;
};

static void grow_frame(struct unwind_row *row, int64_t growth)
{
	if (row->cfa_offset + growth < 0 || row->cfa_offset + growth > INT16_MAX)
		row->rule = UNWIND_OPAQUE;
	else
		row->cfa_offset = (uint64_t)(row->cfa_offset + growth) & LARGEST_CFA_OFFSET;
}

static struct unwind_row row_after(struct unwind_row row, uint32_t word)
{
	struct a64_transfer transfer;

	if (a64_transfer(word, &transfer) && transfer.base == REGISTER_SP) {
		for (int64_t i = 0; i < transfer.count && !transfer.is_vector; i++) {
			int16_t slot = (int16_t)(transfer.offset + 8 * i - row.cfa_offset);
			int16_t *saved = transfer.registers[i] == REGISTER_FP ? &row.fp_offset
					 : transfer.registers[i] == REGISTER_LINK
						 ? &row.return_offset
						 : NULL;

			if (saved && *saved == (transfer.is_load ? slot : 0))
				*saved = (int16_t)(transfer.is_load ? 0 : slot);
		}
		grow_frame(&row, -transfer.change);
	} else if (a64_is(word, 0xbf8003ff, 0x910003ff)) { /* add or sub sp, sp, number */
		int64_t number = a64_field(word, 10, 12) << 12 * a64_field(word, 22, 1);

		grow_frame(&row, word >> 30 & 1 ? number : -number);
	} else if (a64_is(word, 0xbf80001f, 0x9100001f) || a64_is(word, 0xbfe0001f, 0x8b20001f)) {
		row.rule = UNWIND_OPAQUE; /* sp is set from another register */
	}
	return row;
}

/* Follows every path from a function's start. Returns false if one ends in a jump table. */
static bool follow_function(struct step *steps, const uint8_t *code, size_t count, size_t start)
{
	VEC(size_t) paths = { 0 };
	bool is_certain = true;

	steps[start] = (struct step){ true, true, { .rule = UNWIND_FROM_SP } };
	vec_push(&paths, start);
	while (paths.count) {
		size_t at = paths.items[--paths.count];
		uint32_t word = a64_at(code, at);
		bool ends = a64_is_jump(word) || a64_is(word, 0xfe200000, 0xd6000000) ||
			    a64_is(word, 0xffe0001f, 0xd4200000); /* br, ret; brk */
		/* Counted from 1, since 0 is no target. */
		uint64_t target = a64_is_call(word) ? 0 : a64_target(word, (at + 1) * A64_SIZE);
		size_t next[] = { ends ? count : at + 1, target / A64_SIZE - 1 };

		is_certain &= !a64_is(word, 0xfffffc1f, 0xd61f0000);
		for (size_t i = 0; i < ARRAY_SIZE(next); i++) {
			if (next[i] >= count || steps[next[i]].is_reached)
				continue;
			steps[next[i]] =
				(struct step){ true, false, row_after(steps[at].row, word) };
			vec_push(&paths, next[i]);
		}
	}
	vec_free(&paths);
	return is_certain;
}

/* The kernel leaves the vDSO's CFI out, so its few functions are read instead. */
void arch_flatten_vdso(struct unwind_table *table, const uint8_t *code, size_t size,
		       uint64_t address)
{
	size_t count = size / A64_SIZE;
	struct step *steps = xcalloc(count + 1, sizeof(*steps));

	/* mov x8, __NR_rt_sigreturn; svc 0. A return address is looked up one byte earlier. */
	for (size_t at = 1; at + 1 < count; at++)
		if (a64_at(code, at) == 0xd2801168 && a64_at(code, at + 1) == 0xd4000001)
			for (size_t i = at - 1; i <= at + 1; i++)
				steps[i] = (struct step){ true, i < at, { .rule = UNWIND_SIGNAL } };
	for (size_t at = 0; at < count; at++)
		if (!steps[at].is_reached && a64_at(code, at) != A64_NOP && a64_at(code, at) &&
		    !follow_function(steps, code, count, at))
			break;
	for (size_t start = 0, end; start < count; start = end) {
		for (end = start + 1; end < count && !steps[end].starts_function;)
			end++;
		if (!unwind_table_begin_entry(
			    table,
			    (struct unwind_range){ address + start * A64_SIZE,
						   .size = (uint32_t)(end - start) * A64_SIZE }))
			continue;
		for (size_t at = start; at < end; at++)
			unwind_table_add_row(
				table, address + at * A64_SIZE,
				steps[at].is_reached
					? steps[at].row
					: (struct unwind_row){ .rule = UNWIND_OPAQUE });
	}
	free(steps);
}
