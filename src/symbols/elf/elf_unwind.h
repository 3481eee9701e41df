/* Builds a file's unwind table from every place that may have a part of it. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/unwind/unwind_table.h"

/* Fills an empty table. `debug` is a separate debug file or NULL. */
void elf_unwind_load(struct unwind_table *table, Elf *elf, Elf *debug, bool is_vdso,
		     uint64_t entry);
