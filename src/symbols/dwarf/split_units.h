/* With -gsplit-dwarf a program has only a skeleton of each unit. This finds and keeps the rest. */
#pragma once

#include "base/map.h"
#include "symbols/dwarf/dwarf_file.h"
#include "symbols/elf/debug_places.h"

/* All that the first three point to must outlive it. The rest starts as zero. */
struct split_units {
	const struct dwarf_file *file;
	const char *path; /* of that file, which may be a debug file */
	const struct debug_search *search;

	struct map units;    /* by the offsets of their skeletons */
	struct map types;    /* those of packages, by signature */
	struct map packages; /* by inode */
	struct map copied;   /* how many bytes, by the inode that they came from */
	struct dwarf_package *last_package;
};

/*
 * Replaces a skeleton with its unit, and leaves a whole unit alone. Returns NULL; or else why that
 * cannot be done, which lasts as long as `units`.
 */
const char *split_units_complete(struct split_units *units, Dwarf_Die *unit);
/* Follows a reference to a type unit in a package. In a .dwo file, libdw can do that. */
bool split_units_find_type(struct split_units *units, const Dwarf_Attribute *link, Dwarf_Die *type);
void split_units_free(struct split_units *units);
