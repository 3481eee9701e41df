/* The names of the running kernel, its modules and its BPF programs. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "symbols/elf/symbol_table.h"

#define KALLSYMS "/proc/kallsyms"

/* A zeroed one is empty. */
struct kernel_symbols {
	struct symbol_table table;
	text_list modules; /* by symbol.module, from 1 */
	struct map
		owners; /* the modules and BPF functions that were loaded; see kernel_owner_of() */
	uint64_t slide; /* from the addresses in a vmlinux file to the running ones */
	bool hidden;	/* the kernel would not tell its addresses */
};

/* Files that stand in for the kernel's own list. Both may be NULL. */
struct kernel_symbol_files {
	const char *vmlinux, *map;
};

/* Fails only if one of `files` is unusable. */
bool kernel_symbols_load(struct kernel_symbols *kernel, const struct kernel_symbol_files *files,
			 struct error *error);
/* These add the symbols of any kernel's file. `build_id` may be NULL; `whose` is for the error. */
bool kernel_symbols_read_vmlinux(struct symbol_table *table, const char *path, const char *build_id,
				 const char *whose, struct error *error);
bool kernel_symbols_read_list(struct kernel_symbols *kernel, const char *path, struct error *error);
/* Sorts them and gives each an end, once `owners` has those of the modules. */
void kernel_symbols_finish(struct kernel_symbols *kernel);
/* Adds the code symbols in the lines of System.map or kallsyms, without sizes and unsorted. */
void kernel_symbols_parse(struct kernel_symbols *kernel, FILE *lines);
/* Adds a symbol with a size to a sorted table. `module` is NULL for the kernel's own. */
void kernel_symbols_insert(struct kernel_symbols *kernel, struct symbol symbol, const char *name,
			   const char *module);
/* The key in `owners` of the module or BPF function that holds a symbol; 0 for the kernel's own. */
uint64_t kernel_owner_of(const struct kernel_symbols *kernel, const struct symbol *symbol);
/* Whether these entries of `owners` still hold. Other code may have taken their addresses. */
bool kernel_owners_remain(const struct map *owners);
void kernel_symbols_free(struct kernel_symbols *kernel);
/* In hex; NULL if it is unknown. */
char *kernel_build_id(void);
/* Whether /proc/kallsyms shows real addresses to this process. */
bool kernel_addresses_visible(void);
/* The functions through which the kernel enters and leaves an interrupt. */
bool kernel_is_interrupt_edge(const char *name);

#define KERNEL_HIDDEN_ADVICE                                                                       \
	"kernel addresses are hidden: run as root, with sysctl kernel.kptr_restrict=1"
