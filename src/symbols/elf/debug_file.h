/* Finds the file that holds the symbols and DWARF that were stripped from a binary. */
#pragma once

#include "symbols/elf/debug_places.h"
#include "symbols/elf/elf_file.h"

/* A descriptor, or -1. Only a file with the same build id, checksum or code is taken. */
int debug_file_find(Elf *binary, const char *build_id, const struct debug_search *search);
/* dwz moves what several debug files share into one more. Whether `debug` needs such a file. */
bool debug_file_needs_shared(Elf *debug);
/* Its build id or checksum, or NULL. */
char *debug_file_shared_id(Elf *debug);
/* That file as a descriptor, or -1. `fd` is the descriptor of `debug`. */
int debug_file_find_shared(Elf *debug, int fd, const struct debug_search *search,
			   struct error *error);
/* The ELF file packed into .gnu_debugdata (MiniDebugInfo) as a descriptor, or -1. */
int debug_file_unpack_mini(Elf *binary);
