#include "symbols/elf/static_probes.h"

#include "symbols/elf/elf_file.h"

#include <sys/param.h>

#define NOTE_OWNER "stapsdt"
enum {
	NOTE_TYPE = 3
};

/* `base` is where the file has a marker. The note says where that was when it was linked. */
static void add_probe(static_probe_vec *probes, struct cursor note, uint64_t base)
{
	uint64_t address = cursor_u64(&note), linked_base = cursor_u64(&note),
		 semaphore = cursor_u64(&note);
	uint64_t shift = base && linked_base ? base - linked_base : 0;
	const char *provider = cursor_text(&note), *name = cursor_text(&note),
		   *arguments = cursor_text(&note);

	/* The linker leaves the notes of code that it has dropped. */
	if (!note.failed && address)
		vec_push(probes,
			 { text_format_sanitized("%s:%s", provider, name), text_sanitize(arguments),
			   address + shift, semaphore ? semaphore + shift : 0 });
}

static_probe_vec static_probes_read(int fd)
{
	Elf *elf = elf_file_open(fd);
	static_probe_vec probes = { 0 };
	struct elf_section section;

	if (!elf || gelf_getclass(elf) != ELFCLASS64 ||
	    !elf_file_find_section(elf, ".note.stapsdt", &section)) {
		elf_end(elf);
		return probes;
	}

	struct cursor notes = elf_file_section_bytes(&section);
	uint64_t base =
		elf_file_find_section(elf, ".stapsdt.base", &section) ? section.header.sh_addr : 0;
	while (cursor_left(&notes)) {
		uint64_t owner_size = cursor_u32(&notes), size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const uint8_t *owner = cursor_take(&notes, roundup(owner_size, sizeof(type)));
		const uint8_t *bytes = cursor_take(&notes, roundup(size, sizeof(type)));

		if (owner && bytes && type == NOTE_TYPE && owner_size == sizeof(NOTE_OWNER) &&
		    !memcmp(owner, NOTE_OWNER, sizeof(NOTE_OWNER)))
			add_probe(&probes, cursor_over(bytes, size), base);
	}
	elf_end(elf);
	return probes;
}

void static_probes_free(static_probe_vec *probes)
{
	vec_foreach(probe, probes) {
		free(probe->name);
		free(probe->arguments);
	}
	vec_free(probes);
}

uint64_t static_probes_find_variable(int fd, const char *name)
{
	Elf *elf = elf_file_open(fd);
	struct elf_section section = { 0 };
	uint64_t address = 0;
	bool has_namesakes = false;
	GElf_Sym symbol;

	while (elf && elf_file_next_section(elf, &section)) {
		Elf_Data *table =
			section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM
				? elf_getdata(section.handle, NULL)
				: NULL;

		for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
			if (!symbol.st_value ||
			    strcmp(elf_strptr(elf, section.header.sh_link, symbol.st_name) ?: "",
				   name) != 0)
				continue;
			has_namesakes |= address && address != symbol.st_value;
			address = symbol.st_value;
		}
	}
	elf_end(elf);
	return has_namesakes ? 0 : address;
}
