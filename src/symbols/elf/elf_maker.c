#include "symbols/elf/elf_maker.h"

static Elf_Scn *add_section(Elf *elf, size_t name, uint32_t type, struct cursor bytes)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);
	Elf64_Shdr *header = elf64_getshdr(section);

	if (!data || !header)
		return NULL;
	*data = (Elf_Data){ (void *)bytes.at, ELF_T_BYTE, EV_CURRENT, cursor_left(&bytes),
			    .d_align = 1 };
	*header = (Elf64_Shdr){ (uint32_t)name, type, .sh_size = data->d_size, .sh_addralign = 1 };
	return section;
}

bool elf_make(struct made_elf *made, int fd, const struct made_section *sections, size_t count)
{
	*made = (struct made_elf){ elf_begin(fd, ELF_C_WRITE, NULL), { 0 } };

	Elf64_Ehdr *header = elf64_newehdr(made->elf);
	if (!header)
		return false;
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_version = EV_CURRENT;
	vec_push(&made->names, '\0');
	for (size_t i = 0; i < count; i++) {
		if (!cursor_left(&sections[i].bytes))
			continue;
		if (!add_section(made->elf, made->names.count, SHT_PROGBITS, sections[i].bytes))
			return false;
		vec_append(&made->names, sections[i].name, strlen(sections[i].name) + 1);
	}

	/* The names come last, so their first byte ends any string that a section leaves open. */
	Elf_Scn *names = add_section(made->elf, 0, SHT_STRTAB,
				     cursor_over(made->names.items, made->names.count));
	header->e_shstrndx = (uint16_t)elf_ndxscn(names);
	return names;
}

void made_elf_free(struct made_elf *made)
{
	elf_end(made->elf);
	vec_free(&made->names);
	made->elf = NULL;
}
