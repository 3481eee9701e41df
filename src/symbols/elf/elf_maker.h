/* Makes an ELF file out of sections that are in memory, since libdw reads nothing else. */
#pragma once

#include "base/text.h"
#include "symbols/elf/elf_file.h"

struct made_section {
	const char *name;
	struct cursor bytes; /* borrowed. An empty section is left out */
};

struct made_elf {
	Elf *elf;
	text_buffer names;
};

/* It can be read at once. `fd` is touched only by elf_update(). Free it even if this fails. */
bool elf_make(struct made_elf *made, int fd, const struct made_section *sections, size_t count);
void made_elf_free(struct made_elf *made);
