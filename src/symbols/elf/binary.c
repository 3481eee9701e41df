#include "symbols/elf/binary.h"

#include "base/file.h"
#include "base/foreign_file.h"
#include "symbols/arch/arch.h"
#include "symbols/elf/gopclntab.h"
#include "symbols/elf/plt.h"
#include "symbols/unwind/cfi.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

/* The hand-written start of a dynamic linker or C library often has no CFI. */
enum {
	ENTRY_STUB_SIZE = 80
};

static const struct segment *segment_at(const struct binary *binary, uint64_t address)
{
	vec_foreach(segment, &binary->segments)
		if (address - segment->address < segment->size)
			return segment;
	return NULL;
}

bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	const struct segment *segment = segment_at(binary, address);

	if (segment)
		*offset = address - segment->address + segment->offset;
	return segment;
}

bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address)
{
	vec_foreach(segment, &binary->segments) {
		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool binary_read(const struct binary *binary, uint64_t address, void *bytes, size_t size)
{
	uint64_t offset;

	if (!binary_offset_of(binary, address, &offset))
		return false;
	return binary->may_stall ? foreign_read(binary->fd, bytes, size, offset)
				 : pread(binary->fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static struct cfi_section find_eh_frame(const struct binary *binary, Elf *elf)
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
	const struct segment *segment = address ? segment_at(binary, address) : NULL;
	if (!segment)
		return (struct cfi_section){ 0 };

	uint64_t skipped = address - segment->address;
	return (struct cfi_section){ elf_file_bytes(elf, segment->offset + skipped,
						    segment->size - skipped),
				     address, false };
}

static void flatten_debug_frame(Elf *elf, struct unwind_table *table)
{
	struct elf_section section;

	if (elf_file_find_section(elf, ".debug_frame", &section))
		cfi_flatten(table,
			    &(struct cfi_section){ elf_file_section_bytes(&section), 0, true });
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

static void build_unwind_table(struct binary *binary, Elf *elf, Elf *debug, uint64_t entry)
{
	struct cfi_section eh_frame = find_eh_frame(binary, elf);
	struct unwind_table *table = &binary->unwind;

	table->base = binary->segments.items[0].address;
	table->eh_frame_address = eh_frame.address;
	cfi_flatten(table, &eh_frame);
	/* Go's own table comes before its .debug_frame, which does not mark the outermost frames.
	 */
	add_layer(table, elf, gopclntab_flatten);
	add_layer(table, elf, flatten_debug_frame);
	add_layer(table, debug, flatten_debug_frame);
	add_layer(table, elf, plt_flatten);
	if (binary->is_vdso)
		add_layer(table, elf, flatten_vdso);
	else if (is_program(elf))
		mark_entry_point(table, entry);
}

struct binary *binary_open(int fd, const struct debug_search *search)
{
	Elf *elf = elf_file_open(fd);
	struct elf_section section;
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (!elf || !gelf_getehdr(elf, &header)) {
		elf_end(elf);
		return NULL;
	}

	struct binary *binary = NEW(struct binary);
	binary->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	binary->may_stall = foreign_may_stall(fd);
	binary->build_id = elf_file_build_id(elf);
	binary->is_native =
		header.e_machine == ARCH_ELF_MACHINE && gelf_getclass(elf) == ELFCLASS64;
	binary->is_vdso = !strcmp(search->path, VDSO_PATH);
	binary->is_libc = strstr(search->path, "/libc.so.") || strstr(search->path, "/libc-2.");
	binary->has_dwarf = elf_file_has_dwarf(elf);
	binary->is_python = elf_file_find_section(elf, ".PyRuntime", &section);
	binary->debug_fd = binary->has_dwarf ? -1 : debug_file_find(elf, binary->build_id, search);

	Elf *debug = elf_file_open(binary->debug_fd);
	binary->shared_fd = debug_file_find_shared(debug ? debug : elf, search);
	for (int index = 0; elf_file_next_segment(elf, PT_LOAD, &index, &segment);)
		vec_push(&binary->segments, { segment.p_offset, segment.p_vaddr, segment.p_filesz,
					      segment.p_flags & PF_X });
	if (binary->is_native && binary->segments.count)
		build_unwind_table(binary, elf, debug, header.e_entry);
	elf_end(debug);
	elf_end(elf);
	return binary;
}

void binary_close(struct binary *binary)
{
	if (!binary)
		return;
	foreign_close(&binary->fd);
	foreign_close(&binary->debug_fd);
	foreign_close(&binary->shared_fd);
	free(binary->build_id);
	vec_free(&binary->segments);
	unwind_table_free(&binary->unwind);
	free(binary);
}

int binary_copy_vdso(void)
{
	const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	/* The section headers come last. */
	if (fd >= 0 &&
	    !file_write_all(fd, header,
			    header->e_shoff + (size_t)header->e_shnum * header->e_shentsize))
		file_close(&fd);
	return fd;
}
