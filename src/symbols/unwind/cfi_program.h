/* Runs the DWARF call frame instructions of one function, and writes down a row at each change. */
#pragma once

#include "base/cursor.h"
#include "symbols/unwind/unwind_table.h"

/* What a group of functions has in common: a CIE. */
struct cfi_common {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	uint8_t address_encoding;
	bool has_augmentation, is_signal_frame;
	struct cursor instructions;
};

/* Adds the rows of the table's newest entry, which starts at `start`. */
void cfi_program_run(struct unwind_table *table, const struct cfi_common *common,
		     struct cursor instructions, uint64_t start);
