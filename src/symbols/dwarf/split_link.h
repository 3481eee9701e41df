/*
 * Joins a split unit to the addresses that its skeleton has. libdw does that only for a file that
 * it opens and maps by itself, at the path that the skeleton names: never in a container, and even
 * if it is a FIFO. So it is given a skeleton of our making, which names a copy in memory.
 */
#pragma once

#include "symbols/dwarf/split_parts.h"

/* What a unit in the program says about its other half. */
struct skeleton {
	const char *name, *folder; /* of the .dwo file. The folder may be NULL */
	uint64_t id, base_address, addresses_base, ranges_base;
	uint16_t version;
	uint8_t address_size, offset_size;
	struct cursor addresses, ranges; /* whole sections of the program */
};

/* A zeroed one is closed. */
struct split_link {
	Dwarf_Die unit;
	Dwarf *dwarf;
	struct made_elf elf;
	byte_vec info, abbreviations;
};

/* Fails if `unit`, which is in `file`, is whole. */
bool skeleton_read(struct skeleton *skeleton, const struct dwarf_file *file, Dwarf_Die *unit);
/* The link needs the skeleton's file, but not the parts. An error goes on from their path. */
bool split_link_open(struct split_link *link, const struct skeleton *skeleton,
		     const struct split_parts *parts, struct error *error);
void split_link_close(struct split_link *link);
