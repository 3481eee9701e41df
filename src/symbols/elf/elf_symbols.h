/* Collects a file's function names from every place that may have them. */
#pragma once

#include "symbols/object_file.h"

/* Fills an empty table, sorted. Returns whether the names are all there, not just the exported. */
bool elf_symbols_load(struct symbol_table *table, const struct object_file *file);
/* Adds the code symbols of one file, unsorted. Returns whether it has a full symbol table. */
bool elf_symbols_add(struct symbol_table *table, Elf *elf);
