/* A program or library, opened for finding the places of probes. One thread at a time may use it.
 */
#pragma once

#include "symbols/elf/binary.h"
#include "symbols/elf/symbol_table.h"

struct code_span {
	uint64_t start, size;
};

struct examined_file {
	char *path; /* as its process sees it */
	struct binary *binary;
	struct symbol_table symbols;
	bool has_all_symbols, is_go;

	/* Made when they are first needed. */
	struct debug_info *debug_info;
	bool has_sought_debug_info;
	byte_vec far_targets; /* a bit for each byte of the file */
};

/* NULL unless `fd` is an ELF file. */
struct examined_file *examined_file_open(int fd, const struct debug_search *search);
void examined_file_close(struct examined_file *file);

/* NULL if there is no DWARF. */
struct debug_info *examined_file_debug_info(struct examined_file *file);
/* The function, or the part of one, that holds an address. Its size is 0 if there is none. */
struct code_span examined_file_span(const struct examined_file *file, uint64_t address);
/* As the symbols pane shows the function that holds an address. The caller frees it. */
NEVER_NULL char *examined_file_name(const struct examined_file *file, uint64_t address);
/* The name of the function that a PLT stub or a slot of the GOT leads to, or NULL. */
char *examined_file_import(const struct examined_file *file, uint64_t address);
/* Whether any bytes of the file look like a far jump or call to the address. */
bool examined_file_may_jump_to(struct examined_file *file, uint64_t address);

static inline bool span_holds(struct code_span span, uint64_t address)
{
	return address - span.start < span.size;
}
