#pragma once

#include "symbols/value_path.h"

/* value_path_follow() from a parameter of the function at `entry`, by DWARF's types. */
bool dwarf_path_follow(struct value_path *found, struct object_file *file, uint64_t entry,
		       size_t parameter, const char *start, const char *path, struct error *error);
