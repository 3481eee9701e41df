#include "symbols/elf/plt.h"

#include "base/map.h"
#include "symbols/arch/arch.h"

static bool next_plt(Elf *elf, struct elf_section *section)
{
	while (elf_file_next_section(elf, section))
		if (section->header.sh_type == SHT_PROGBITS &&
		    section->header.sh_flags & SHF_EXECINSTR &&
		    (text_starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt")))
			return true;
	return false;
}

/* Start with a zeroed one. */
struct relocation {
	struct elf_section section;
	Elf_Data *data;
	int next;
	GElf_Rela entry;
};

static bool next_relocation(Elf *elf, struct relocation *at)
{
	while (!at->data || !gelf_getrela(at->data, at->next++, &at->entry)) {
		if (!elf_file_next_section(elf, &at->section))
			return false;
		at->data = at->section.header.sh_type == SHT_RELA
				   ? elf_getdata(at->section.handle, NULL)
				   : NULL;
		at->next = 0;
	}
	return true;
}

/* NULL unless it refers to a function by name. */
static const char *imported_name(Elf *elf, const struct relocation *at)
{
	Elf_Scn *table = elf_getscn(elf, at->section.header.sh_link);
	int index = (int)GELF_R_SYM(at->entry.r_info);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!index || !gelf_getshdr(table, &header) ||
	    !gelf_getsym(elf_getdata(table, NULL), index, &symbol) ||
	    GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

char *plt_name_of_slot(Elf *elf, uint64_t slot)
{
	for (struct relocation at = { 0 }; next_relocation(elf, &at);) {
		const char *name = at.entry.r_offset == slot ? imported_name(elf, &at) : NULL;

		if (name && *name)
			return xstrdup(name);
	}
	return NULL;
}

/* Names the stubs in `stubs`, which are keyed by the slot that they jump through. */
static void name_stubs(Elf *elf, const struct map *stubs, const struct symbol_table *symbols,
		       struct symbol_table *named)
{
	for (struct relocation at = { 0 }; next_relocation(elf, &at);) {
		const struct symbol *stub = map_pointer(stubs, at.entry.r_offset);
		const struct symbol *resolver =
			stub && GELF_R_TYPE(at.entry.r_info) == ARCH_ELF_IRELATIVE
				? symbol_table_find(symbols, (uint64_t)at.entry.r_addend)
				: NULL;
		const char *target = resolver ? symbol_name(symbols, resolver)
				     : stub   ? imported_name(elf, &at)
					      : NULL;

		if (target) {
			char *name = xasprintf("%s@plt", target);

			symbol_table_add(named, *stub, name, strlen(name));
			free(name);
		}
	}
}

static void find_stubs(const struct elf_section *section, struct map *stubs)
{
	struct cursor code = elf_file_section_bytes(section);
	size_t size = cursor_left(&code), half = PLT_STUB_SIZE / 2;

	for (size_t at = 0, stub_size; at + half <= size; at += stub_size) {
		uint64_t address = section->header.sh_addr + at;
		uint64_t slot = arch_plt_slot(code.at + at, size - at, address);

		/* Stubs that are never bound lazily may be half the size. */
		stub_size = arch_plt_slot(code.at + at + half, size - at - half, 0)
				    ? half
				    : MIN(PLT_STUB_SIZE, size - at);
		if (slot && !map_find(stubs, slot)) {
			struct symbol stub = { .start = address,
					       .size = (uint32_t)stub_size,
					       .kind = SYMBOL_STUB };

			map_insert(stubs, slot)->pointer = xmemdup(&stub, sizeof(stub));
		}
	}
}

void plt_add_symbols(Elf *elf, struct symbol_table *symbols)
{
	struct symbol_table named = { 0 };
	struct map stubs = { 0 };

	for (struct elf_section section = { 0 }; next_plt(elf, &section);)
		find_stubs(&section, &stubs);
	if (stubs.count)
		name_stubs(elf, &stubs, symbols, &named);
	symbol_table_take(symbols, &named);
	map_free_pointers(&stubs);
}

void plt_flatten(Elf *elf, struct unwind_table *table)
{
	for (struct elf_section section = { 0 }; next_plt(elf, &section);) {
		struct cursor code = elf_file_section_bytes(&section);
		struct unwind_row row = { .rule = UNWIND_FROM_SP,
					  .cfa_offset = ENTRY_CFA_OFFSET,
					  .return_offset = -ENTRY_CFA_OFFSET };
		uint64_t start = section.header.sh_addr;

		if (!unwind_table_begin_entry(
			    table, (struct unwind_range){ .start = start,
							  .size = (uint32_t)cursor_left(&code) }))
			continue;
		if (arch_plt_is_lazy(code.at, cursor_left(&code))) {
			/* The first stub runs once a function, and is not worth rules of its own.
			 */
			unwind_table_add_row(table, start,
					     (struct unwind_row){ .rule = UNWIND_OPAQUE });
			start += PLT_HEADER_SIZE;
			if (PLT_PUSH_OFFSET) {
				row.rule = UNWIND_PLT;
				row.cfa_offset = PLT_PUSH_OFFSET;
			}
		}
		unwind_table_add_row(table, start, row);
	}
}
