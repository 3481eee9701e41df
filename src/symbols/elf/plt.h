/* The stubs through which a file calls into others. No symbol covers them, and often no CFI. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/unwind/unwind_table.h"

/* Adds `name@plt` for each stub to a sorted table. */
void plt_add_symbols(Elf *elf, struct symbol_table *symbols);
/* The function whose address goes into a slot of the GOT, or NULL. The caller frees it. */
char *plt_name_of_slot(Elf *elf, uint64_t slot);
/* Fills an empty table. */
void plt_flatten(Elf *elf, struct unwind_table *table);
