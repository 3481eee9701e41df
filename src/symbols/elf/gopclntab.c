#include "symbols/elf/gopclntab.h"

#include "symbols/elf/go_module.h"
#include "symbols/unwind/go_frames.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Of what looks like a header among other data. Each costs a search for the module. */
enum {
	MOST_TRIES = 8
};

struct go_table {
	struct cursor bytes;
	uint32_t magic;
	uint8_t instruction_size;
	size_t address_size; /* in the list of functions */
	uint64_t count, text_start;
	uint64_t names, values, functions; /* offsets */
};

struct go_function {
	struct unwind_range range;
	const char *name;
	uint32_t frame_sizes; /* offset among the values */
	uint8_t flags;
};

static struct cursor at_offset(const struct go_table *table, uint64_t offset)
{
	struct cursor cursor = table->bytes;

	cursor_take(&cursor, offset);
	return cursor;
}

static bool read_header(struct cursor bytes, struct go_table *table)
{
	struct cursor header = bytes;

	*table = (struct go_table){ .bytes = bytes, .magic = cursor_u32(&header) };

	uint16_t padding = cursor_u16(&header);
	table->instruction_size = cursor_u8(&header);

	size_t word = cursor_u8(&header);
	if (padding || (word != 4 && word != 8) ||
	    (table->magic != MAGIC_1_16 && table->magic != MAGIC_1_18 &&
	     table->magic != MAGIC_1_20))
		return false;
	table->address_size = table->magic == MAGIC_1_16 ? word : 4;
	table->count = cursor_number(&header, word);
	cursor_take(&header, word); /* the number of files */
	if (table->magic != MAGIC_1_16)
		table->text_start = cursor_number(&header, word);
	table->names = cursor_number(&header, word);
	cursor_take(&header, 2 * word); /* compilation units and file names */
	table->values = cursor_number(&header, word);
	table->functions = cursor_number(&header, word);
	return !header.failed;
}

/* The list has one more entry than there are functions, for the end of the last. */
static uint64_t listed_address(const struct go_table *table, uint64_t index)
{
	struct cursor list = at_offset(table, table->functions + index * 2 * table->address_size);

	return table->text_start + cursor_number(&list, table->address_size);
}

/*
 * Go 1.26 leaves the start of the text out of the header, and earlier ones may leave it to a
 * relocation. It is not that of .text, where a C linker puts other code first.
 */
static bool ask_module(Elf *elf, uint64_t address, struct go_table *table)
{
	struct go_module module;

	if (!go_module_find(elf, address, address + table->names, &module))
		return false;
	table->text_start = table->magic == MAGIC_1_16 ? 0 : module.text_start;
	return listed_address(table, 0) == module.lowest &&
	       listed_address(table, table->count) == module.end;
}

/* Before Go 1.26, a C linker merges the table of a position-independent file into other data. */
static bool find_merged_table(Elf *elf, struct go_table *table)
{
	struct elf_section section;
	unsigned tries = 0;

	if (!elf_file_find_section(elf, ".go.buildinfo", &section) ||
	    !elf_file_find_section(elf, ".data.rel.ro", &section))
		return false;

	struct cursor rest = elf_file_section_bytes(&section);
	for (uint64_t address = section.header.sh_addr; cursor_left(&rest) && tries < MOST_TRIES;
	     address += sizeof(table->magic), cursor_take(&rest, sizeof(table->magic))) {
		if (!read_header(rest, table))
			continue;
		if (ask_module(elf, address, table))
			return true;
		tries++;
	}
	return false;
}

static bool open_table(Elf *elf, struct go_table *table)
{
	struct elf_section section;

	if (!elf_file_find_section(elf, ".gopclntab", &section) &&
	    !elf_file_find_section(elf, ".data.rel.ro.gopclntab", &section))
		return find_merged_table(elf, table);
	return read_header(elf_file_section_bytes(&section), table) &&
	       (table->magic == MAGIC_1_16 || table->text_start ||
		ask_module(elf, section.header.sh_addr, table));
}

static bool read_function(const struct go_table *table, uint64_t index,
			  struct go_function *function)
{
	struct cursor list = at_offset(table, table->functions + index * 2 * table->address_size);
	uint64_t start = cursor_number(&list, table->address_size);
	struct cursor record =
		at_offset(table, table->functions + cursor_number(&list, table->address_size));
	uint64_t end = cursor_number(&list, table->address_size);

	cursor_take(&record, table->address_size);

	struct cursor name = at_offset(table, table->names + cursor_u32(&record));
	function->name = cursor_text(&name);
	function->range = (struct unwind_range){ .start = table->text_start + start,
						 .size = (uint32_t)(end - start) };
	cursor_take(&record, 8); /* args, deferreturn */
	function->frame_sizes = cursor_u32(&record);
	/* pcfile, pcln, npcdata, cuOffset, from 1.20 startLine, and funcID */
	cursor_take(&record, table->magic == MAGIC_1_20 ? 21 : 17);
	function->flags = cursor_u8(&record);
	return index < table->count && !list.failed && !record.failed;
}

void gopclntab_add_symbols(Elf *elf, struct symbol_table *symbols)
{
	struct go_function function;
	struct go_table table;

	if (!open_table(elf, &table))
		return;
	for (uint64_t i = 0; read_function(&table, i, &function); i++)
		symbol_table_add(symbols,
				 (struct symbol){ .start = function.range.start,
						  .size = function.range.size },
				 function.name, strlen(function.name));
}

/* The sizes are pairs of changes: to the value (zigzag), and to the address up to which it holds.
 */
static void add_frame_rows(struct unwind_table *unwind, const struct go_table *table,
			   const struct go_function *function)
{
	struct cursor values = at_offset(table, table->values + function->frame_sizes);
	uint64_t address = function->range.start, size = UINT64_MAX;
	enum go_frame_kind kind = go_frame_kind_of(function->name, function->flags);

	for (uint64_t change; address - function->range.start < function->range.size &&
			      (change = cursor_uleb(&values));) {
		size += change & 1 ? ~(change >> 1) : change >> 1;
		unwind_table_add_row(unwind, address, go_frame_row(kind, size));
		address += cursor_uleb(&values) * table->instruction_size;
	}
}

void gopclntab_flatten(Elf *elf, struct unwind_table *unwind)
{
	struct go_function function;
	struct go_table table;

	if (!open_table(elf, &table))
		return;
	for (uint64_t i = 0; read_function(&table, i, &function); i++)
		if (function.frame_sizes && unwind_table_begin_entry(unwind, function.range))
			add_frame_rows(unwind, &table, &function);
}
