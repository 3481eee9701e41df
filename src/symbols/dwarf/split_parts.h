/* The sections of one split unit, out of a .dwo file, an object file or a .dwp package. */
#pragma once

#include "symbols/dwarf/dwarf_file.h"
#include "symbols/elf/elf_maker.h"

enum split_part {
	PART_INFO,
	PART_TYPES,
	PART_ABBREV,
	PART_LOC,
	PART_LOCLISTS,
	PART_RNGLISTS,
	PART_STR_OFFSETS,
	PART_STR,
	PART_COUNT
};

/* They point into the file, or into `owned`. */
struct split_parts {
	struct made_section sections[PART_COUNT];
	byte_vec owned[PART_COUNT];
};

/* All that is in a file of one unit. */
void split_parts_of_file(struct split_parts *parts, const struct dwarf_file *file);
/* Fails, and leaves nothing to free, if the package's `index` does not list `id`. */
bool split_parts_of_package(struct split_parts *parts, const struct dwarf_file *package,
			    const char *index, uint64_t id, size_t offset_size);
/* 2 for DWARF 4, and else 5. */
uint32_t split_parts_package_version(const struct dwarf_file *package);
size_t split_parts_size(const struct split_parts *parts);
void split_parts_free(struct split_parts *parts);
