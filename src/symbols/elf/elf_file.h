/*
 * libelf, made brief. Files are read rather than mapped, so one that shrinks cannot fault us.
 * A handle belongs to one thread; any number of handles may share a descriptor.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/text.h"

#include <gelf.h>

/* Why elf_file_open() has refused a file, to follow its path. */
#define NOT_ELF "is not an ELF file, or unpacks to far more than its size"

struct elf_section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
	Elf *elf;
};

/* NULL unless `fd` is an ELF file, and no bomb. Close with elf_end(), which leaves `fd` open. */
Elf *elf_file_open(int fd);
/* The same for libdw, which unpacks everything. This reads the compressed sections at once. */
Elf *elf_file_open_for_dwarf(int fd);
/* Steps through the sections. Start with a zeroed one. */
bool elf_file_next_section(Elf *elf, struct elf_section *section);
/* Finds a section that has contents in this file. */
bool elf_file_find_section(Elf *elf, const char *name, struct elf_section *section);
/*
 * Unpacks a section in place, however it is compressed. Its bytes may be added to `buffers`, which
 * must outlast their use. An error goes on from the file's path: "has a section...".
 */
bool elf_file_unpack(const struct elf_section *section, text_list *buffers, struct error *error);
/* Has libelf, and so libdw, see other bytes in a section. They stay the caller's. */
bool elf_file_replace_bytes(Elf_Scn *section, struct cursor bytes);
/* The contents, until the handle is closed. Empty on failure. Only zlib needs no unpacking first.
 */
struct cursor elf_file_section_bytes(const struct elf_section *section);
bool elf_file_has_dwarf(Elf *elf);
/* What .debug_sup says: of this file if it is the shared one, and else of that. */
struct supplement {
	bool is_shared;
	const char *path;
	struct cursor checksum;
};

bool elf_file_supplement(Elf *elf, struct supplement *supplement);
/* In hex; NULL if there is none. The checksum of a file of shared DWARF counts as one. */
char *elf_file_build_id(Elf *elf);
/* NULL unless it is as long as a build id can be. */
char *elf_file_id_in_hex(struct cursor id);
char *elf_notes_build_id(struct cursor notes);
/* Returns `fd`, which may be -1, if it has that build id; else closes it. */
int elf_file_keep_if_build(int fd, const char *build_id);
/* The program interpreter, or NULL. */
char *elf_file_interpreter(Elf *elf);
/* `size` bytes from an offset in the file, until the handle is closed. Empty on failure. */
struct cursor elf_file_bytes(Elf *elf, uint64_t offset, uint64_t size);
/* Finds the next program header of a type, from `*index` on. */
bool elf_file_next_segment(Elf *elf, uint32_t type, int *index, GElf_Phdr *header);
