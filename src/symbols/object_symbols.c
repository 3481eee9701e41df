#include "symbols/object_symbols.h"

#include "symbols/arch/operation.h"
#include "symbols/demangle.h"
#include "symbols/elf/elf_symbols.h"
#include "symbols/elf/plt.h"

#include <inttypes.h>

void object_file_give_symbols(struct object_file *file, struct symbol_table *table, bool is_whole)
{
	bool is_go = symbol_table_find_name(table, "runtime.newproc");

	pthread_mutex_lock(&file->symbols_lock);
	if (!file->has_symbols) {
		file->symbols = *table;
		*table = (struct symbol_table){ 0 };
		file->has_all_symbols = is_whole;
		file->is_go = is_go;
		file->has_symbols = true;
	}
	pthread_mutex_unlock(&file->symbols_lock);
	symbol_table_free(table);
}

void object_file_read_symbols(struct object_file *file)
{
	struct symbol_table table = { 0 };

	if (!file->has_symbols)
		object_file_give_symbols(file, &table, elf_symbols_load(&table, file));
}

struct object_file *object_file_examine(int fd, const struct debug_search *search)
{
	struct object_file *file = object_file_open(fd, search, OBJECT_SAME_INODE);

	if (file)
		object_file_read_symbols(file);
	return file;
}

bool object_file_wants_download(const struct object_file *file)
{
	return !file->has_dwarf && file->build_id && !file->downloaded && debuginfod_is_wanted();
}

void object_file_download(struct object_file *file, struct download_progress *progress,
			  struct error *error)
{
	int fd = debuginfod_fetch(file->build_id, progress, error);

	if (fd < 0)
		return;

	Elf *elf = elf_file_open(fd);
	char *shared_id = debug_file_shared_id(elf);
	struct object_file *better = object_file_of_dwarf(
		file->path, fd, shared_id ? debuginfod_fetch(shared_id, progress, error) : -1);

	better->has_dwarf = elf_file_has_dwarf(elf);
	free(shared_id);
	elf_end(elf);
	better->fd = file->fd;
	better->symfs = file->symfs;
	better->may_stall = file->may_stall;
	better->is_native = file->is_native;
	better->is_vdso = file->is_vdso;
	better->segments = file->segments;
	better->unwind = file->unwind;
	object_file_read_symbols(better);
	file->downloaded = better;
}

struct code_span object_file_span(const struct object_file *file, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&file->symbols, address);
	const struct unwind_range *range = unwind_table_find_range(&file->unwind, address);

	if (symbol)
		return (struct code_span){ symbol->start, symbol->size };
	return range ? (struct code_span){ range->start, range->size } : (struct code_span){ 0 };
}

char *object_file_name(const struct object_file *file, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&file->symbols, address);

	if (symbol)
		return demangle(symbol_name(&file->symbols, symbol));
	return xasprintf("%s+0x%" PRIx64, text_basename(file->path),
			 object_file_span(file, address).start ?: address);
}

char *object_file_import(const struct object_file *file, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&file->symbols, address);

	if (symbol) {
		const char *name = symbol_name(&file->symbols, symbol);

		return symbol->kind == SYMBOL_STUB ? xstrndup(name, strcspn(name, "@")) : NULL;
	}

	Elf *elf = elf_file_open(file->fd);
	char *name = plt_name_of_slot(elf, address);
	elf_end(elf);
	return name;
}

static void find_far_targets(struct object_file *file)
{
	Elf *elf = elf_file_open(file->fd);
	uint64_t end = 0;

	vec_foreach(segment, &file->segments)
		if (segment->is_code)
			end = MAX(end, segment->offset + segment->size);
	vec_extend(&file->far_targets, MIN(end, (uint64_t)file->status.st_size) / 8 + 1);
	vec_foreach(segment, &file->segments) {
		struct cursor code = elf && segment->is_code
					     ? elf_file_bytes(elf, segment->offset, segment->size)
					     : (struct cursor){ 0 };
		size_t size = cursor_left(&code);

		for (size_t at = 0; at < size; at++) {
			uint64_t offset, target = operation_far_target(code.at + at, size - at,
								       segment->address + at);

			if (target && object_file_offset_of(file, target, &offset) &&
			    offset / 8 < file->far_targets.count)
				file->far_targets.items[offset / 8] |= (uint8_t)(1 << offset % 8);
		}
	}
	elf_end(elf);
}

bool object_file_may_jump_to(struct object_file *file, uint64_t address)
{
	uint64_t offset;

	if (!file->far_targets.count)
		find_far_targets(file);
	return !object_file_offset_of(file, address, &offset) ||
	       offset / 8 >= file->far_targets.count ||
	       file->far_targets.items[offset / 8] >> offset % 8 & 1;
}
