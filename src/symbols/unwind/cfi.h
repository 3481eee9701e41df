/* Reads call frame information, as found in .eh_frame and .debug_frame. */
#pragma once

#include "base/cursor.h"
#include "symbols/unwind/unwind_table.h"

struct cfi_section {
	struct cursor bytes;
	uint64_t address;
	bool is_debug_frame;
};

/* Fills an empty table. Entries that make no sense are left out. */
void cfi_flatten(struct unwind_table *table, const struct cfi_section *section);
/* Where .eh_frame is, according to an .eh_frame_hdr at `address`; 0 if it does not say. */
uint64_t cfi_header_target(struct cursor header, uint64_t address);
