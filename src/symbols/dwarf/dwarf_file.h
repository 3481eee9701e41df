/* The DWARF sections of one file, read and unpacked. They need the descriptor no longer. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "symbols/elf/elf_maker.h"

#include <elfutils/libdw.h>

enum dwarf_use {
	DWARF_FOR_ALL,
	DWARF_FOR_INLINES, /* which need neither lines nor the places of variables */
};

/* A zeroed one is closed. */
struct dwarf_file {
	enum dwarf_use use;
	Elf *elf;
	Dwarf *dwarf;
	text_list buffers; /* that stand in for libelf's */
	struct made_elf stand_in;
};

/* Errors go on from the file's path: "is not an ELF file". Close the file even after one. */
bool dwarf_file_read(struct dwarf_file *file, int fd, enum dwarf_use use, struct error *error);
/* Hands the sections to libdw. */
bool dwarf_file_begin(struct dwarf_file *file, struct error *error);
/* The same for a file that dwz shared out, which may have nothing but strings. */
bool dwarf_file_begin_shared(struct dwarf_file *file, struct error *error);
/* Hands it these sections instead, whose bytes must outlive the file. */
bool dwarf_file_begin_with(struct dwarf_file *file, const struct made_section *sections,
			   size_t count);
void dwarf_file_close(struct dwarf_file *file);

/* Steps through the sections of one name, such as "info" for .debug_info, from a zeroed one. */
Elf_Data *dwarf_file_next(const struct dwarf_file *file, const char *name,
			  struct elf_section *section);
/* The first of them. Empty if there is none. */
struct cursor dwarf_file_bytes(const struct dwarf_file *file, const char *name);
/* Words libdw's last error. Always false. */
bool dwarf_file_refused(struct error *error);
