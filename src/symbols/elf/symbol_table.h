/* Function names by address, from an ELF file or from the kernel. */
#pragma once

#include "base/text.h"

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_RESOLVER, /* of an ifunc: it runs once, and picks the real function */
	SYMBOL_STUB,	 /* in a PLT */
};

struct symbol {
	uint64_t start;
	uint32_t size;	 /* 0 until it is known */
	uint32_t name;	 /* offset in `names` */
	uint32_t rank;	 /* among aliases, the lowest is shown */
	uint16_t module; /* in the kernel's table; 0 for the kernel itself */
	uint8_t kind;
};

/* One with many symbols inside it, as hand-written code has labels. */
struct crowded_function {
	uint64_t start, size;
};

/* A zeroed one is empty. */
struct symbol_table {
	VEC(struct symbol) symbols;
	text_buffer names;
	VEC(struct crowded_function) crowded;
};

/* Adds `symbol` under the first `length` bytes of `name`. */
void symbol_table_add(struct symbol_table *table, struct symbol symbol, const char *name,
		      size_t length);
/* Must come before any lookup. Aliases stay, and share the largest of their sizes. */
void symbol_table_sort(struct symbol_table *table);
/* Moves all of `more` into `table`, and sorts it. */
void symbol_table_take(struct symbol_table *table, struct symbol_table *more);
/* The start of the first symbol above `address`, or UINT64_MAX. */
uint64_t symbol_table_next_start(const struct symbol_table *table, uint64_t address);
/* The symbol that contains `address`, or NULL: never just the nearest one. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
const struct symbol *symbol_table_find_name(const struct symbol_table *table, const char *name);
void symbol_table_free(struct symbol_table *table);
/* $a, $d, $x.1 and their like mark where code or data starts on ARM and RISC-V. */
bool symbol_is_mapping_mark(const char *name);

static inline const char *symbol_name(const struct symbol_table *table, const struct symbol *symbol)
{
	return table->names.items + symbol->name;
}
