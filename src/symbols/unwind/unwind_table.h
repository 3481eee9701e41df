/* How to find the caller, for every code address of one file: DWARF's rules, flattened. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

enum unwind_rule {
	UNWIND_NONE,	/* the file says nothing about this code */
	UNWIND_FROM_SP, /* the canonical frame address (CFA) is sp + cfa_offset */
	UNWIND_FROM_FP, /* the same from the frame pointer */
	UNWIND_PLT,	/* cfa_offset is where in each stub a word has been pushed */
	UNWIND_END,	/* the outermost frame */
	UNWIND_COMPLEX, /* for libunwind */
	UNWIND_SIGNAL,	/* for libunwind too; the caller was interrupted rather than calling */
	UNWIND_OPAQUE,	/* known to be beyond unwinding */
	UNWIND_SWITCH, /* from sp until that moves, maybe to another stack; then by frame pointer */
};

/* Holds from `offset` to the next row's. */
struct unwind_row {
	uint32_t offset; /* from the table's base */
	uint32_t cfa_offset : 27;
	uint32_t has_frame_pointer : 1; /* at its calls, though the rule is from sp */
	uint32_t rule : 4;
	int16_t fp_offset; /* where the caller's frame pointer is, from the CFA; 0 if unchanged */
	int16_t return_offset; /* the same for the return address; 0 if in the link register */
};

#define LARGEST_CFA_OFFSET 0x7ffffff

/* The code that one unwind entry covers, which is almost always one function. */
struct unwind_range {
	uint64_t start;
	uint32_t size;
	uint32_t entry; /* offset of its FDE in .eh_frame; 0 if it is not for libunwind */
};

/* Start with `base`, the file's lowest address, set and the rest zero. */
struct unwind_table {
	uint64_t base;
	uint64_t eh_frame_address;
	VEC(struct unwind_row) rows;
	VEC(struct unwind_range) ranges;
};

/*
 * A table is made of layers, such as .eh_frame and .debug_frame. Each is built as a table of its
 * own, entry by entry and by rising address. Returns false, and takes no rows, for a range that
 * is empty or overlaps the one before.
 */
bool unwind_table_begin_entry(struct unwind_table *table, struct unwind_range range);
void unwind_table_add_row(struct unwind_table *table, uint64_t address, struct unwind_row row);
/* Moves into `table` those entries of `layer` that overlap none of its own, and frees `layer`. */
void unwind_table_merge(struct unwind_table *table, struct unwind_table *layer);
void unwind_table_free(struct unwind_table *table);

/* A row with UNWIND_NONE if no entry covers the address. */
struct unwind_row unwind_table_find(const struct unwind_table *table, uint64_t address);
const struct unwind_range *unwind_table_find_range(const struct unwind_table *table,
						   uint64_t address);
/* The start of the first range above `address`, or UINT64_MAX. */
uint64_t unwind_table_next_start(const struct unwind_table *table, uint64_t address);

/* The usual frame: the frame pointer points at its caller's, with the return address above. */
#define FRAME_POINTER_ROW                                                                          \
	((struct unwind_row){                                                                      \
		.rule = UNWIND_FROM_FP, .cfa_offset = 16, .fp_offset = -16, .return_offset = -8 })
