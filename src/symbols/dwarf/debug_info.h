/* What DWARF says about an address. One thread at a time may use a handle. */
#pragma once

#include "base/text.h"
#include "symbols/dwarf/dwarf_file.h"
#include "symbols/elf/debug_places.h"

/*
 * NULL if there is no DWARF. `shared_fd` has what dwz moved out, or is -1. `search` leads to the
 * other files that the DWARF names, and what it points to must outlive the handle.
 */
struct debug_info *debug_info_open(int fd, int shared_fd, enum dwarf_use use,
				   const struct debug_search *search);
bool debug_info_serves(const struct debug_info *info, enum dwarf_use use);
void debug_info_close(struct debug_info *info);
/* Finds the compilation unit that holds `address`, in another file if it was split off. */
bool debug_info_unit(struct debug_info *info, uint64_t address, Dwarf_Die *unit);
/* Its type, without typedefs and qualifiers. Fails for void. `type` may be `die`. */
bool debug_info_type_of(struct debug_info *info, Dwarf_Die *die, Dwarf_Die *type);
/* Why DWARF that there is, or may be, for `address` cannot be read; or NULL. */
const char *debug_info_problem(struct debug_info *info, uint64_t address);
/* The same for its line alone, which needs no split unit. */
const char *debug_info_line_problem(const struct debug_info *info, uint64_t address);

/* Blocks count too. To pass over an entry costs libdw a walk of all that is nested in it. */
enum {
	MOST_INLINED_NAMES = 200
};

struct inlined_names {
	text_list names; /* demangled, outermost first; the caller frees them */
	bool is_cut;	 /* there may be more inside the last */
};

struct inlined_names debug_info_inlined(struct debug_info *info, uint64_t address);
/* The source file of `address` and its line, or NULL. */
const char *debug_info_line(struct debug_info *info, uint64_t address, int *line);

struct source_place {
	char *function; /* NULL for the real one */
	char *file;	/* as full a path as DWARF has */
	int line;
};

typedef VEC(struct source_place) source_place_vec;

/*
 * Where `address` is in the real function, and then in each function inlined there, outermost
 * first. Empty if it has no line.
 */
source_place_vec debug_info_places(struct debug_info *info, uint64_t address);
void source_places_free(source_place_vec *places);
