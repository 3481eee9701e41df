/* Call frame information, written out byte by byte, and the table that it flattens to. */
#include "symbols/arch/arch.h"
#include "symbols/unwind/cfi.h"
#include "unit.h"

#include <dwarf.h>

enum {
	SECTION_ADDRESS = 0x9000,
	START = 0x1000,
	SIZE = 0x100,
	REGISTER_RBX = 3
};

static void add_word(byte_vec *bytes, uint32_t word)
{
	vec_append(bytes, &word, sizeof(word));
}

/* What compilers emit for x86-64, and one function at START. */
static byte_vec eh_frame_of(const uint8_t *program, size_t size)
{
	static const uint8_t common[] = {
		0,
		0,
		0,
		0,
		1,
		'z',
		'R',
		0,
		1,
		0x78,
		REGISTER_IP,
		1,
		DW_EH_PE_pcrel | DW_EH_PE_sdata4,
		DW_CFA_def_cfa,
		REGISTER_SP,
		8,
		DW_CFA_offset | REGISTER_IP,
		1,
	};
	byte_vec bytes = { 0 };

	add_word(&bytes, sizeof(common));
	vec_append(&bytes, common, sizeof(common));
	add_word(&bytes, (uint32_t)(3 * sizeof(uint32_t) + 1 + size));
	add_word(&bytes, (uint32_t)bytes.count);
	add_word(&bytes, (uint32_t)(START - (SECTION_ADDRESS + bytes.count)));
	add_word(&bytes, SIZE);
	vec_push(&bytes, 0);
	vec_append(&bytes, program, size);
	return bytes;
}

static struct unwind_table flatten_bytes(const uint8_t *bytes, size_t size)
{
	struct unwind_table table = { 0 };
	uint8_t *exact = xmemdup(bytes, size); /* so that a sanitizer sees a read past the end */

	cfi_flatten(&table,
		    &(struct cfi_section){ cursor_over(exact, size), SECTION_ADDRESS, false });
	free(exact);
	return table;
}

static struct unwind_table flatten_program(const uint8_t *program, size_t size)
{
	byte_vec bytes = eh_frame_of(program, size);
	struct unwind_table table = flatten_bytes(bytes.items, bytes.count);

	vec_free(&bytes);
	return table;
}

#define FLATTEN(...)                                                                               \
	flatten_program((const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static void expect_row(const struct unwind_table *table, uint64_t address, enum unwind_rule rule,
		       unsigned cfa_offset, int fp_offset)
{
	struct unwind_row row = unwind_table_find(table, address);

	assert_int_equal(row.rule, rule);
	assert_int_equal(row.cfa_offset, cfa_offset);
	assert_int_equal(row.fp_offset, fp_offset);
}

static void expect_rule_and_free(struct unwind_table table, enum unwind_rule rule)
{
	assert_int_equal(unwind_table_find(&table, START).rule, rule);
	unwind_table_free(&table);
}

TEST(cfi_follows_a_prologue_and_an_early_return)
{
	struct unwind_table table = FLATTEN(
		DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | REGISTER_FP, 2,
		DW_CFA_advance_loc | 3, DW_CFA_def_cfa_register, REGISTER_FP, DW_CFA_advance_loc1,
		0x80, DW_CFA_remember_state, DW_CFA_def_cfa, REGISTER_SP, 8,
		DW_CFA_restore | REGISTER_FP, DW_CFA_advance_loc | 1, DW_CFA_restore_state);

	expect_row(&table, START - 1, UNWIND_NONE, 0, 0);
	expect_row(&table, START, UNWIND_FROM_SP, 8, 0);
	expect_row(&table, START + 3, UNWIND_FROM_SP, 16, -16);
	expect_row(&table, START + 4, UNWIND_FROM_FP, 16, -16);
	expect_row(&table, START + 0x84, UNWIND_FROM_SP, 8, 0);
	expect_row(&table, START + SIZE - 1, UNWIND_FROM_FP, 16, -16);
	expect_row(&table, START + SIZE, UNWIND_NONE, 0, 0);
	unwind_table_free(&table);
}

TEST(cfi_knows_the_outermost_frame_and_the_plt)
{
	expect_rule_and_free(FLATTEN(DW_CFA_undefined, REGISTER_IP), UNWIND_END);
	expect_rule_and_free(FLATTEN(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0,
				     DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3,
				     DW_OP_shl, DW_OP_plus),
			     UNWIND_PLT);
}

TEST(cfi_leaves_to_libunwind_what_no_simple_rule_says)
{
	expect_rule_and_free(FLATTEN(DW_CFA_def_cfa_register, REGISTER_RBX), UNWIND_COMPLEX);
	expect_rule_and_free(FLATTEN(DW_CFA_register, REGISTER_IP, REGISTER_RBX), UNWIND_COMPLEX);
	expect_rule_and_free(FLATTEN(DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78, DW_OP_deref),
			     UNWIND_COMPLEX);
	expect_rule_and_free(FLATTEN(DW_CFA_offset | REGISTER_FP, 0x80, 0x80, 1), UNWIND_COMPLEX);
	expect_rule_and_free(FLATTEN(DW_CFA_restore_state), UNWIND_COMPLEX);
	expect_rule_and_free(FLATTEN(DW_CFA_high_user), UNWIND_COMPLEX);
}

static bool is_given_to_libunwind(struct unwind_table table)
{
	bool is_given = unwind_table_find_range(&table, START)->entry;

	unwind_table_free(&table);
	return is_given;
}

TEST(cfi_that_could_hang_or_crash_libunwind_is_kept_from_it)
{
	assert_true(is_given_to_libunwind(FLATTEN(DW_CFA_def_cfa_expression, 4, DW_OP_breg7,
						  DW_OP_regx, DW_OP_div, DW_OP_deref)));
	assert_false(is_given_to_libunwind(
		FLATTEN(DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff)));
	assert_false(is_given_to_libunwind(
		FLATTEN(DW_CFA_expression, REGISTER_RBX, 2, DW_OP_dup, DW_OP_div)));
	assert_false(is_given_to_libunwind(
		FLATTEN(DW_CFA_val_expression, REGISTER_RBX, 3, DW_OP_bregx, 0x7f, 0)));
	assert_false(is_given_to_libunwind(FLATTEN(DW_CFA_register, REGISTER_RBX, 0x7f)));
	assert_false(is_given_to_libunwind(FLATTEN(DW_CFA_high_user)));
	expect_rule_and_free(FLATTEN(DW_CFA_expression, REGISTER_RBX, 1, DW_OP_div),
			     UNWIND_FROM_SP);
}

TEST(cfi_that_remembers_too_many_states_is_not_guessed_at)
{
	uint8_t program[17];

	memset(program, DW_CFA_remember_state, sizeof(program));
	for (size_t size = 16; size <= 17; size++) {
		byte_vec bytes = eh_frame_of(program, size);
		struct unwind_table table = flatten_bytes(bytes.items, bytes.count);

		assert_int_equal(unwind_table_find(&table, START).rule,
				 size == 16 ? UNWIND_FROM_SP : UNWIND_COMPLEX);
		assert_int_equal(is_given_to_libunwind(table), size == 16);
		vec_free(&bytes);
	}
}

TEST(cfi_whose_common_part_is_huge_is_left_out)
{
	byte_vec usual = eh_frame_of((const uint8_t[]){ DW_CFA_nop }, 1), bytes = { 0 };
	uint32_t size, padding = 4096;

	memcpy(&size, usual.items, sizeof(size));
	add_word(&bytes, size + padding);
	vec_append(&bytes, usual.items + sizeof(size), size);
	vec_extend(&bytes, bytes.count + padding);
	add_word(&bytes, 3 * sizeof(uint32_t) + 1);
	add_word(&bytes, (uint32_t)bytes.count);
	add_word(&bytes, (uint32_t)(START - (SECTION_ADDRESS + bytes.count)));
	add_word(&bytes, SIZE);
	vec_push(&bytes, 0);
	expect_rule_and_free(flatten_bytes(bytes.items, bytes.count), UNWIND_NONE);
	vec_free(&bytes);
	vec_free(&usual);
}

TEST(cfi_that_is_cut_or_damaged_gives_an_ordered_table)
{
	static const uint8_t program[] = { DW_CFA_advance_loc | 1,
					   DW_CFA_def_cfa_offset,
					   16,
					   DW_CFA_advance_loc2,
					   9,
					   0,
					   DW_CFA_def_cfa_offset,
					   8 };
	byte_vec bytes = eh_frame_of(program, sizeof(program));

	for (size_t at = 1; at < bytes.count; at++) {
		expect_rule_and_free(flatten_bytes(bytes.items, at), UNWIND_NONE);
		/* All 256 values, which ends at the right one again. */
		for (int change = 0; change <= UINT8_MAX; change++) {
			bytes.items[at]++;

			struct unwind_table table = flatten_bytes(bytes.items, bytes.count);
			for (size_t i = 1; i < table.rows.count; i++)
				assert_true(table.rows.items[i - 1].offset <
					    table.rows.items[i].offset);
			unwind_table_free(&table);
		}
	}
	vec_free(&bytes);
}

static void add_entry(struct unwind_table *table, uint64_t start, uint32_t size,
		      enum unwind_rule rule)
{
	assert_true(unwind_table_begin_entry(
		table, (struct unwind_range){ .start = start, .size = size }));
	unwind_table_add_row(table, start, (struct unwind_row){ .rule = rule & 15 });
}

TEST(a_layer_of_unwind_entries_only_fills_gaps)
{
	struct unwind_table table = { 0 }, layer = { 0 };

	add_entry(&table, 100, 50, UNWIND_END);
	add_entry(&layer, 50, 50, UNWIND_OPAQUE);
	add_entry(&layer, 140, 20, UNWIND_SIGNAL);
	add_entry(&layer, 200, 10, UNWIND_COMPLEX);
	unwind_table_merge(&table, &layer);
	expect_row(&table, 99, UNWIND_OPAQUE, 0, 0);
	expect_row(&table, 149, UNWIND_END, 0, 0);
	expect_row(&table, 150, UNWIND_NONE, 0, 0);
	expect_row(&table, 200, UNWIND_COMPLEX, 0, 0);
	assert_int_equal(unwind_table_find_range(&table, 120)->start, 100);
	unwind_table_free(&table);
}
