/* The record in which Go's runtime keeps the bounds of its code: its `moduledata`. */
#pragma once

#include "symbols/elf/elf_file.h"

struct go_module {
	uint64_t text_start;  /* what the offsets in the table of functions count from */
	uint64_t lowest, end; /* of the functions in that table */
};

/* Finds the one that points at a table of functions, and then at the names in that table. */
bool go_module_find(Elf *elf, uint64_t table, uint64_t names, struct go_module *module);
