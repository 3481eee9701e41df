#include "symbols/elf/examined_file.h"

#include "symbols/arch/operation.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/elf/elf_symbols.h"

#include <inttypes.h>
#include <sys/stat.h>

struct examined_file *examined_file_open(int fd, const struct debug_search *search)
{
	struct binary *binary = binary_open(fd, search);

	if (!binary)
		return NULL;

	struct examined_file *file = NEW(struct examined_file);
	file->path = xstrdup(search->path);
	file->binary = binary;
	file->has_all_symbols = elf_symbols_load(&file->symbols, binary, binary->debug_fd);
	file->is_go = symbol_table_find_name(&file->symbols, "runtime.newproc");
	return file;
}

void examined_file_close(struct examined_file *file)
{
	if (!file)
		return;
	debug_info_close(file->debug_info);
	symbol_table_free(&file->symbols);
	vec_free(&file->far_targets);
	binary_close(file->binary);
	free(file->path);
	free(file);
}

struct debug_info *examined_file_debug_info(struct examined_file *file)
{
	int fd = file->binary->has_dwarf ? file->binary->fd : file->binary->debug_fd;

	if (!file->has_sought_debug_info && fd >= 0)
		if ((file->debug_info = debug_info_open(fd)))
			debug_info_add_shared(file->debug_info, file->binary->shared_fd);
	file->has_sought_debug_info = true;
	return file->debug_info;
}

struct code_span examined_file_span(const struct examined_file *file, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&file->symbols, address);
	const struct unwind_range *range = unwind_table_find_range(&file->binary->unwind, address);

	if (symbol)
		return (struct code_span){ symbol->start, symbol->size };
	return range ? (struct code_span){ range->start, range->size } : (struct code_span){ 0 };
}

char *examined_file_name(const struct examined_file *file, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&file->symbols, address);

	if (symbol)
		return demangle(symbol_name(&file->symbols, symbol));
	return xasprintf("%s+0x%" PRIx64, text_basename(file->path),
			 examined_file_span(file, address).start ?: address);
}

static char *name_of_slot(Elf *elf, uint64_t slot)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(elf, &section);) {
		Elf_Data *data = section.header.sh_type == SHT_RELA
					 ? elf_getdata(section.handle, NULL)
					 : NULL;
		Elf_Scn *table = data ? elf_getscn(elf, section.header.sh_link) : NULL;
		GElf_Rela relocation;
		GElf_Shdr header;
		GElf_Sym symbol;

		for (int i = 0; table && gelf_getrela(data, i, &relocation); i++) {
			const char *name =
				relocation.r_offset == slot && gelf_getshdr(table, &header) &&
						gelf_getsym(elf_getdata(table, NULL),
							    (int)GELF_R_SYM(relocation.r_info),
							    &symbol) &&
						GELF_ST_TYPE(symbol.st_info) != STT_OBJECT
					? elf_strptr(elf, header.sh_link, symbol.st_name)
					: NULL;

			if (name && *name)
				return xstrdup(name);
		}
	}
	return NULL;
}

char *examined_file_import(const struct examined_file *file, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&file->symbols, address);

	if (symbol) {
		const char *name = symbol_name(&file->symbols, symbol);

		return symbol->kind == SYMBOL_STUB ? xstrndup(name, strcspn(name, "@")) : NULL;
	}

	Elf *elf = elf_file_open(file->binary->fd);
	char *name = elf ? name_of_slot(elf, address) : NULL;
	elf_end(elf);
	return name;
}

static void find_far_targets(struct examined_file *file)
{
	Elf *elf = elf_file_open(file->binary->fd);
	struct stat status = { 0 };

	fstat(file->binary->fd, &status);
	vec_extend(&file->far_targets, (size_t)status.st_size / 8 + 1);
	vec_foreach(segment, &file->binary->segments) {
		struct cursor code = elf && segment->is_code
					     ? elf_file_bytes(elf, segment->offset, segment->size)
					     : (struct cursor){ 0 };
		size_t size = cursor_left(&code);

		for (size_t at = 0; at < size; at++) {
			uint64_t offset, target = operation_far_target(code.at + at, size - at,
								       segment->address + at);

			if (target && binary_offset_of(file->binary, target, &offset) &&
			    offset / 8 < file->far_targets.count)
				file->far_targets.items[offset / 8] |= (uint8_t)(1 << offset % 8);
		}
	}
	elf_end(elf);
}

bool examined_file_may_jump_to(struct examined_file *file, uint64_t address)
{
	uint64_t offset;

	if (!file->far_targets.count)
		find_far_targets(file);
	return !binary_offset_of(file->binary, address, &offset) ||
	       offset / 8 >= file->far_targets.count ||
	       file->far_targets.items[offset / 8] >> offset % 8 & 1;
}
