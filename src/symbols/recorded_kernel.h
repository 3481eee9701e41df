/* The names of the kernel that a file of records was taken on. */
#pragma once

#include "symbols/symbol_paths.h"

struct recorded_module {
	char *name;
	uint64_t start, end;
};

/* It owns its strings, of which each may be NULL. */
struct recorded_kernel {
	char *build_id, *release;
	bool is_of_this_machine; /* by its name and its release */
	char *anchor;		 /* a symbol, such as _text, whose address shows where it ran */
	uint64_t anchor_address;
	VEC(struct recorded_module) modules;
};

/* Fails only if a file that the user has named is unusable. With none to be found, it has no names.
 */
bool recorded_kernel_load(struct kernel_symbols *symbols, const struct recorded_kernel *kernel,
			  const struct symbol_paths *paths, struct error *error);
/* Its name, or "" outside any. */
const char *recorded_kernel_module_at(const struct recorded_kernel *kernel, uint64_t address);
void recorded_kernel_free(struct recorded_kernel *kernel);
