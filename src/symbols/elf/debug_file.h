/* Finds the file that holds the symbols and DWARF that were stripped from a binary. */
#pragma once

#include "symbols/elf/elf_file.h"

struct debug_search {
	const char *path;  /* of the binary, as its process sees it */
	int root;	   /* that process's root directory, or -1 if it is ours */
	const char *symfs; /* may be NULL */
};

/* A descriptor, or -1. Only a file with the same build id, checksum or code is taken. */
int debug_file_find(Elf *binary, const char *build_id, const struct debug_search *search);
/* dwz moves what several debug files share into one more. Its build id, or NULL; `path` may be
 * NULL. */
char *debug_file_shared_id(Elf *debug, const char **path);
/* That file as a descriptor, or -1. */
int debug_file_find_shared(Elf *debug, const struct debug_search *search);
/* The ELF file packed into .gnu_debugdata (MiniDebugInfo) as a descriptor, or -1. */
int debug_file_unpack_mini(Elf *binary);
