/* The functions of an object file: their names, where they lie, and what leads to them. */
#pragma once

#include "symbols/elf/debuginfod.h"
#include "symbols/object_file.h"

struct code_span {
	uint64_t start, size;
};

/* Does nothing if they have been read. All that follows needs them. */
void object_file_read_symbols(struct object_file *file);
/* The same, with a table from elsewhere, which it takes over. */
void object_file_give_symbols(struct object_file *file, struct symbol_table *table, bool is_whole);
/* Opens that very inode and reads its symbols. NULL unless `fd` is an ELF file. */
struct object_file *object_file_examine(int fd, const struct debug_search *search);
/* Whether it lacks DWARF that a server may have. */
bool object_file_wants_download(const struct object_file *file);
/* On one thread only. Blocks, and sets `downloaded` if a server has a debug file. */
void object_file_download(struct object_file *file, struct download_progress *progress,
			  struct error *error);

/* The function, or the part of one, that holds an address. Its size is 0 if there is none. */
struct code_span object_file_span(const struct object_file *file, uint64_t address);
/* As the symbols pane shows the function that holds an address. The caller frees it. */
NEVER_NULL char *object_file_name(const struct object_file *file, uint64_t address);
/* The name of the function that a PLT stub or a slot of the GOT leads to, or NULL. */
char *object_file_import(const struct object_file *file, uint64_t address);
/* Whether any bytes of the file look like a far jump or call to the address. */
bool object_file_may_jump_to(struct object_file *file, uint64_t address);

static inline struct object_file *object_file_best_names(struct object_file *file)
{
	return atomic_load(&file->downloaded) ?: file;
}

static inline bool span_holds(struct code_span span, uint64_t address)
{
	return address - span.start < span.size;
}
