#include "symbols/elf/elf_symbols.h"

#include "base/file.h"
#include "symbols/arch/arch.h"
#include "symbols/elf/gopclntab.h"
#include "symbols/elf/plt.h"

/* Of several names for one function, prefer the one that a programmer would have typed. */
static uint32_t alias_rank(const GElf_Sym *symbol, const char *name, size_t length)
{
	uint32_t is_label = GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE;
	uint32_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;

	return is_label << 24 | is_local << 20 | (uint32_t)MIN(strspn(name, "_"), 15) << 16 |
	       (uint32_t)MIN(length, 0xff) << 8 | (uint8_t)name[length - 1];
}

static bool is_code(Elf *elf, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	/* Assembly often leaves the type out. */
	return type == STT_NOTYPE && gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
	       section.sh_flags & SHF_EXECINSTR &&
	       symbol->st_value - section.sh_addr < section.sh_size;
}

static void add_section(struct symbol_table *table, Elf *elf, const struct elf_section *section)
{
	Elf_Data *data = elf_getdata(section->handle, NULL);
	GElf_Ehdr header;
	/* On 32-bit ARM, the lowest bit says that a function is in Thumb code. */
	uint64_t mode_bit = gelf_getehdr(elf, &header) && header.e_machine == EM_ARM;
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = is_code(elf, &symbol) ? elf_strptr(elf, section->header.sh_link,
								      symbol.st_name)
							 : NULL;

		/* Annobin's notes and the assembler's local labels also sit at code addresses. */
		if (!name || !*name || *name == '@' || symbol_is_mapping_mark(name) ||
		    text_starts_with(name, ".L") || text_starts_with(name, ".annobin"))
			continue;

		size_t length = strcspn(name, "@"); /* without a version */
		symbol_table_add(table,
				 (struct symbol){
					 .start = symbol.st_value & ~mode_bit,
					 .size = (uint32_t)MIN(symbol.st_size, UINT32_MAX),
					 .rank = alias_rank(&symbol, name, length),
					 .kind = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC
							 ? SYMBOL_RESOLVER
							 : SYMBOL_FUNCTION,
				 },
				 name, length);
	}
}

static bool add_tables(struct symbol_table *table, Elf *elf, uint32_t type)
{
	size_t before = table->symbols.count;

	for (struct elf_section section = { 0 }; elf_file_next_section(elf, &section);)
		if (section.header.sh_type == type)
			add_section(table, elf, &section);
	return table->symbols.count > before;
}

bool elf_symbols_add(struct symbol_table *table, Elf *elf)
{
	return add_tables(table, elf, SHT_SYMTAB);
}

static bool add_file(struct symbol_table *table, int fd)
{
	Elf *elf = elf_file_open(fd);
	bool added = elf_symbols_add(table, elf);

	elf_end(elf);
	return added;
}

/* The end of the section that holds `address`. */
static uint64_t section_end(Elf *elf, uint64_t address)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(elf, &section);)
		if (section.header.sh_flags & SHF_EXECINSTR &&
		    address - section.header.sh_addr < section.header.sh_size)
			return section.header.sh_addr + section.header.sh_size;
	return address;
}

/* A symbol without a size ends where anything else is known to start or end. */
static void infer_sizes(struct symbol_table *table, Elf *elf, const struct unwind_table *unwind)
{
	vec_foreach(symbol, &table->symbols) {
		/* A label inside a function is no function. */
		const struct symbol *around =
			symbol->size ? symbol : symbol_table_find(table, symbol->start);

		if (around && (around == symbol || around->start != symbol->start))
			continue;

		const struct unwind_range *range = unwind_table_find_range(unwind, symbol->start);
		uint64_t end = range ? range->start + range->size
				     : MIN(unwind_table_next_start(unwind, symbol->start),
					   section_end(elf, symbol->start));

		end = MIN(end, symbol_table_next_start(table, symbol->start));
		symbol->size = (uint32_t)MIN(end - symbol->start, UINT32_MAX);
	}
}

/* The vDSO is stripped, and its exported functions only jump to the ones that do the work. */
static void name_jump_targets(struct symbol_table *table, const struct object_file *file)
{
	struct symbol_table targets = { 0 };

	vec_foreach(symbol, &table->symbols) {
		uint8_t code[2 * DIRECT_BRANCH_SIZE];

		if (symbol->size > sizeof(code) ||
		    !object_file_read(file, symbol->start, code, symbol->size))
			continue;

		size_t pad = arch_landing_pad_size(code, symbol->size);
		uint64_t target = symbol->size == pad + DIRECT_BRANCH_SIZE
					  ? arch_jump_target(code + pad, symbol->start + pad)
					  : 0;
		const struct unwind_range *range = unwind_table_find_range(&file->unwind, target);
		const char *name = symbol_name(table, symbol);

		if (range && range->start == target && !symbol_table_find(table, target))
			symbol_table_add(&targets,
					 (struct symbol){ .start = target,
							  .size = range->size,
							  .rank = symbol->rank },
					 name, strlen(name));
	}
	symbol_table_take(table, &targets);
}

bool elf_symbols_load(struct symbol_table *table, const struct object_file *file)
{
	Elf *elf = elf_file_open(file->fd);
	bool complete = add_file(table, file->debug_fd) || elf_symbols_add(table, elf);

	if (!complete) {
		int mini = debug_file_unpack_mini(elf);

		complete = add_file(table, mini);
		file_close(&mini);

		size_t before = table->symbols.count;
		gopclntab_add_symbols(elf, table);
		complete |= table->symbols.count > before;
	}
	/* Always: a symbol table may have been pruned, and MiniDebugInfo leaves these out. */
	add_tables(table, elf, SHT_DYNSYM);
	symbol_table_sort(table);
	infer_sizes(table, elf, &file->unwind);
	if (file->is_native)
		plt_add_symbols(elf, table);
	if (file->is_vdso)
		name_jump_targets(table, file);
	elf_end(elf);
	return complete;
}
