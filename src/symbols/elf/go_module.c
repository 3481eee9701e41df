#include "symbols/elf/go_module.h"

#include "base/vec.h"

/* In words. These have stayed in their places since Go 1.16. */
enum {
	FIELD_TABLE = 0,
	FIELD_NAMES = 1,
	FIELD_LOWEST = 20,
	FIELD_END = 21,
	FIELD_TEXT_START = 22,
	FIELD_COUNT,
};

/* Some linkers leave a pointer in a position-independent file empty, for the loader to fill in. */
static void relocate(Elf *elf, uint64_t address, byte_vec *bytes)
{
	GElf_Rela entry;

	for (struct elf_section section = { 0 }; elf_file_next_section(elf, &section);) {
		if (section.header.sh_type != SHT_RELA || !(section.header.sh_flags & SHF_ALLOC))
			continue;

		Elf_Data *entries = elf_getdata(section.handle, NULL);
		for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
			uint64_t offset = entry.r_offset - address;

			if (!GELF_R_SYM(entry.r_info) && offset < bytes->count &&
			    bytes->count - offset >= sizeof(entry.r_addend))
				memcpy(bytes->items + offset, &entry.r_addend,
				       sizeof(entry.r_addend));
		}
	}
}

static uint64_t field(const uint8_t *record, size_t word, size_t index)
{
	struct cursor value = cursor_over(record + index * word, word);

	return cursor_number(&value, word);
}

static bool find_in(Elf *elf, const char *name, uint64_t table, uint64_t names,
		    struct go_module *module)
{
	size_t word = gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT);
	struct elf_section section;
	byte_vec bytes = { 0 };
	bool is_found = false;

	if (!word || !elf_file_find_section(elf, name, &section))
		return false;

	struct cursor stored = elf_file_section_bytes(&section);
	vec_append(&bytes, stored.at, cursor_left(&stored));
	if (word == sizeof(uint64_t))
		relocate(elf, section.header.sh_addr, &bytes);
	for (size_t at = 0; !is_found && at + FIELD_COUNT * word <= bytes.count; at += word) {
		const uint8_t *record = bytes.items + at;

		is_found = field(record, word, FIELD_TABLE) == table &&
			   field(record, word, FIELD_NAMES) == names;
		if (is_found)
			*module = (struct go_module){ field(record, word, FIELD_TEXT_START),
						      field(record, word, FIELD_LOWEST),
						      field(record, word, FIELD_END) };
	}
	vec_free(&bytes);
	return is_found;
}

bool go_module_find(Elf *elf, uint64_t table, uint64_t names, struct go_module *module)
{
	/* It has had a section of its own since Go 1.26. */
	return find_in(elf, ".go.module", table, names, module) ||
	       find_in(elf, ".noptrdata", table, names, module);
}
