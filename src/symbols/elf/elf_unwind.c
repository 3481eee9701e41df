#include "symbols/elf/elf_unwind.h"

#include "symbols/arch/arch.h"
#include "symbols/elf/gopclntab.h"
#include "symbols/elf/plt.h"
#include "symbols/unwind/cfi.h"

/* The hand-written start of a dynamic linker or C library often has no CFI. */
enum {
	ENTRY_STUB_SIZE = 80
};

static struct cfi_section find_eh_frame(Elf *elf)
{
	struct elf_section section;
	GElf_Phdr header;
	int index = 0;

	if (elf_file_find_section(elf, ".eh_frame", &section))
		return (struct cfi_section){ elf_file_section_bytes(&section),
					     section.header.sh_addr, false };
	if (!elf_file_next_segment(elf, PT_GNU_EH_FRAME, &index, &header))
		return (struct cfi_section){ 0 };

	/* Without section headers its size is unknown, but it ends with an empty record. */
	uint64_t address = cfi_header_target(elf_file_bytes(elf, header.p_offset, header.p_filesz),
					     header.p_vaddr);
	for (index = 0; address && elf_file_next_segment(elf, PT_LOAD, &index, &header);) {
		uint64_t skipped = address - header.p_vaddr;

		if (skipped < header.p_filesz)
			return (struct cfi_section){ elf_file_bytes(elf, header.p_offset + skipped,
								    header.p_filesz - skipped),
						     address, false };
	}
	return (struct cfi_section){ 0 };
}

static void flatten_debug_frame(Elf *elf, struct unwind_table *table)
{
	struct elf_section section;
	text_list unpacked = { 0 };

	if (elf_file_find_section(elf, ".debug_frame", &section) &&
	    elf_file_unpack(&section, &unpacked, &(struct error){ 0 }))
		cfi_flatten(table,
			    &(struct cfi_section){ elf_file_section_bytes(&section), 0, true });
	text_list_free(&unpacked);
}

static void flatten_vdso(Elf *elf, struct unwind_table *table)
{
	struct elf_section section;

	if (elf_file_find_section(elf, ".text", &section)) {
		struct cursor code = elf_file_section_bytes(&section);

		arch_flatten_vdso(table, code.at, cursor_left(&code), section.header.sh_addr);
	}
}

static void add_layer(struct unwind_table *table, Elf *elf,
		      void (*flatten)(Elf *, struct unwind_table *))
{
	struct unwind_table layer = { .base = table->base };

	flatten(elf, &layer);
	unwind_table_merge(table, &layer);
}

static void mark_entry_point(struct unwind_table *table, uint64_t entry)
{
	struct unwind_table layer = { .base = table->base };
	uint32_t size =
		(uint32_t)MIN(unwind_table_next_start(table, entry) - entry, ENTRY_STUB_SIZE);

	if (entry &&
	    unwind_table_begin_entry(&layer, (struct unwind_range){ .start = entry, .size = size }))
		unwind_table_add_row(&layer, entry, (struct unwind_row){ .rule = UNWIND_END });
	unwind_table_merge(table, &layer);
}

/*
 * Older linkers give every library an entry point, at the start of its code. A real one belongs to
 * a file that names an interpreter, or needs no other file, like the dynamic linker itself.
 */
static bool is_program(Elf *elf)
{
	GElf_Phdr segment;
	int interpreter = 0, dynamic = 0;

	if (elf_file_next_segment(elf, PT_INTERP, &interpreter, &segment) ||
	    !elf_file_next_segment(elf, PT_DYNAMIC, &dynamic, &segment))
		return true;
	for (struct cursor tags = elf_file_bytes(elf, segment.p_offset, segment.p_filesz);
	     cursor_left(&tags); cursor_u64(&tags))
		if (cursor_u64(&tags) == DT_NEEDED)
			return false;
	return true;
}

void elf_unwind_load(struct unwind_table *table, Elf *elf, Elf *debug, bool is_vdso, uint64_t entry)
{
	struct cfi_section eh_frame = find_eh_frame(elf);

	table->eh_frame_address = eh_frame.address;
	cfi_flatten(table, &eh_frame);
	/* Go's own table comes before its .debug_frame, which does not mark the outermost frames.
	 */
	add_layer(table, elf, gopclntab_flatten);
	add_layer(table, elf, flatten_debug_frame);
	add_layer(table, debug, flatten_debug_frame);
	add_layer(table, elf, plt_flatten);
	if (is_vdso)
		add_layer(table, elf, flatten_vdso);
	else if (is_program(elf))
		mark_entry_point(table, entry);
}
