/* The source lines of native frames, which a profile does not hold: they are in the programs. */
#pragma once

#include "base/map.h"
#include "model/event.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/symbol_paths.h"

/* Start with `paths` set and the rest zero. */
struct source_lines {
	const struct symbol_paths *paths;
	struct map programs; /* by image */
};

/* As debug_info_places(). Empty unless that very build is at hand, with its DWARF. */
source_place_vec source_lines_find(struct source_lines *lines, const struct function *function,
				   uint64_t address);
void source_lines_free(struct source_lines *lines);
