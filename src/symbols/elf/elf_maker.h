/* Makes an ELF file out of sections that are in memory, since libdw reads nothing else. */
#pragma once

#include "symbols/elf/elf_file.h"

struct made_section {
	const char *name;
	struct cursor bytes; /* an empty section is left out */
};

/* A zeroed one is freed. */
struct made_elf {
	Elf *elf; /* NULL if libelf has refused it */
	byte_vec headers;
};

/* The bytes of the sections are not copied, so they must outlive it. */
struct made_elf elf_make(const struct made_section *sections, size_t count);
void made_elf_free(struct made_elf *made);
/* Writes such a file out instead. Leaves the cause in errno. */
bool elf_make_file(int fd, const struct made_section *sections, size_t count);
