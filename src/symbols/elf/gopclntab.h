/* Go's own table of functions, which stripping leaves in. Reads the layouts of Go 1.16 and later.
 */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/unwind/unwind_table.h"

/* Both do nothing for a file that has no such table. */
void gopclntab_add_symbols(Elf *elf, struct symbol_table *symbols);
void gopclntab_flatten(Elf *elf, struct unwind_table *unwind);
