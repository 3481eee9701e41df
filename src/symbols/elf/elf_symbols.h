/* Collects a binary's function names from every place that may have them. */
#pragma once

#include "symbols/elf/binary.h"
#include "symbols/elf/symbol_table.h"

/*
 * Fills an empty table, sorted. `debug_fd` is a separate debug file or -1. Returns whether the
 * names are all there, as opposed to just the exported ones.
 */
bool elf_symbols_load(struct symbol_table *table, const struct binary *binary, int debug_fd);
/* Adds the code symbols of one file, unsorted. Returns whether it has a full symbol table. */
bool elf_symbols_add(struct symbol_table *table, Elf *elf);
