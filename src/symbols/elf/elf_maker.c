#include "symbols/elf/elf_maker.h"

#include "base/file.h"

/* After the null section. */
enum {
	NAMES_INDEX = 1
};

/* The file's header, those of its sections, and their names. `is_whole` if their bytes follow. */
static byte_vec make_headers(const struct made_section *sections, size_t count, bool is_whole)
{
	VEC(Elf64_Shdr) table = { 0 };
	byte_vec headers = { 0 }, names = { 0 };

	vec_extend(&table, NAMES_INDEX + 1);
	vec_push(&names, 0);
	for (size_t i = 0; i < count; i++) {
		if (!cursor_left(&sections[i].bytes))
			continue;
		vec_push(&table, { (uint32_t)names.count, SHT_PROGBITS,
				   .sh_size = is_whole ? cursor_left(&sections[i].bytes) : 1 });
		vec_append(&names, sections[i].name, strlen(sections[i].name) + 1);
	}
	table.items[NAMES_INDEX] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = sizeof(Elf64_Ehdr) + table.count * sizeof(Elf64_Shdr),
		.sh_size = names.count,
	};
	for (size_t i = NAMES_INDEX + 1; is_whole && i < table.count; i++)
		table.items[i].sh_offset =
			table.items[i - 1].sh_offset + table.items[i - 1].sh_size;

	const Elf64_Ehdr header = {
		{ ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_version = EV_CURRENT,
		.e_shoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = (uint16_t)table.count,
		.e_shstrndx = NAMES_INDEX,
	};
	vec_append(&headers, &header, sizeof(header));
	vec_append(&headers, table.items, table.count * sizeof(Elf64_Shdr));
	vec_append(&headers, names.items, names.count);
	vec_free(&table);
	vec_free(&names);
	return headers;
}

struct made_elf elf_make(const struct made_section *sections, size_t count)
{
	struct made_elf made = { .headers = make_headers(sections, count, false) };

	made.elf = elf_memory((char *)made.headers.items, made.headers.count);
	for (size_t i = 0, index = NAMES_INDEX; i < count; i++)
		if (cursor_left(&sections[i].bytes) &&
		    !elf_file_replace_bytes(elf_getscn(made.elf, ++index), sections[i].bytes))
			made_elf_free(&made);
	return made;
}

void made_elf_free(struct made_elf *made)
{
	elf_end(made->elf);
	vec_free(&made->headers);
	made->elf = NULL;
}

bool elf_make_file(int fd, const struct made_section *sections, size_t count)
{
	/* It ends a last string or number that libdw would otherwise read past the file for. */
	static const uint64_t padding = 0;
	byte_vec headers = make_headers(sections, count, true);
	bool is_written = file_write_all(fd, headers.items, headers.count);

	for (size_t i = 0; is_written && i < count; i++)
		is_written =
			file_write_all(fd, sections[i].bytes.at, cursor_left(&sections[i].bytes));
	vec_free(&headers);
	return is_written && file_write_all(fd, &padding, sizeof(padding));
}
