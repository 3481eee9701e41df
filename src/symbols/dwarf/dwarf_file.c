#include "symbols/dwarf/dwarf_file.h"

#include <elfutils/libdwfl.h>

static const struct used_section {
	const char *name;
	bool holds_text, is_needless_for_inlines;
} used_sections[] = {
	{ "info", .holds_text = true },
	{ "types", .holds_text = true },
	{ "str", .holds_text = true },
	{ "line_str", .holds_text = true },
	{ "line", .is_needless_for_inlines = true },
	{ "loc", .is_needless_for_inlines = true },
	{ "loclists", .is_needless_for_inlines = true },
	{ .name = "abbrev" },
	{ .name = "addr" },
	{ .name = "str_offsets" },
	{ .name = "ranges" },
	{ .name = "rnglists" },
	{ .name = "cu_index" },
	{ .name = "tu_index" },
};

static const char *short_name(const struct elf_section *section)
{
	if (section->header.sh_type == SHT_NOBITS)
		return "";
	if (text_starts_with(section->name, ".zdebug_"))
		return section->name + strlen(".zdebug_");
	return text_starts_with(section->name, ".debug_") ? section->name + strlen(".debug_") : "";
}

static bool is_either_kind_of(const struct elf_section *section, const char *name)
{
	const char *own = short_name(section);

	return text_starts_with(own, name) &&
	       (!own[strlen(name)] || !strcmp(own + strlen(name), ".dwo"));
}

/* Or libdw would read and unpack it all the same. Only libelf's copy of the header changes. */
static bool hide_section(const struct elf_section *section)
{
	GElf_Shdr header = section->header;

	header.sh_type = SHT_NOBITS;
	return gelf_update_shdr(section->handle, &header);
}

static bool read_section(struct dwarf_file *file, const struct elf_section *section,
			 const struct used_section *kind, struct error *error)
{
	if (file->use == DWARF_FOR_INLINES && kind->is_needless_for_inlines &&
	    hide_section(section))
		return true;
	if (!elf_file_unpack(section, &file->buffers, error))
		return false;

	Elf_Data *data = elf_getdata(section->handle, NULL);
	if (!data)
		return error_set(error, "has a section %s that cannot be read: %s", section->name,
				 elf_errmsg(-1));
	/* libdw 0.188 reads on past a last string that has no end, so it gets a copy with one. */
	if (kind->holds_text && data->d_buf && data->d_size &&
	    ((const char *)data->d_buf)[data->d_size - 1]) {
		vec_push(&file->buffers,
			 memcpy(xcalloc(data->d_size + 1, 1), data->d_buf, data->d_size));
		elf_file_replace_bytes(section->handle,
				       cursor_over(*vec_last(&file->buffers), data->d_size));
	}
	return true;
}

bool dwarf_file_read(struct dwarf_file *file, int fd, enum dwarf_use use, struct error *error)
{
	*file = (struct dwarf_file){ use, .elf = elf_file_open_for_dwarf(fd) };
	if (!file->elf)
		return error_set(error, NOT_ELF);
	for (struct elf_section section = { 0 }; elf_file_next_section(file->elf, &section);)
		for (size_t i = 0; i < ARRAY_SIZE(used_sections); i++)
			if (is_either_kind_of(&section, used_sections[i].name) &&
			    !read_section(file, &section, &used_sections[i], error))
				return false;
	return true;
}

bool dwarf_file_refused(struct error *error)
{
	return error_set(error, "has DWARF that the installed libdw, version %s, cannot read: %s",
			 dwfl_version(NULL), dwarf_errmsg(-1));
}

bool dwarf_file_begin(struct dwarf_file *file, struct error *error)
{
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	return file->dwarf || dwarf_file_refused(error);
}

bool dwarf_file_begin_with(struct dwarf_file *file, const struct made_section *sections,
			   size_t count)
{
	VEC(struct made_section) all = { 0 };

	/* libdw refuses a file with neither units, lines nor frames. It never reads this. */
	vec_append(&all, sections, count);
	vec_push(&all,
		 { text_ends_with(sections->name, ".dwo") ? ".debug_frame.dwo" : ".debug_frame",
		   cursor_over("", 1) });
	file->stand_in = elf_make(all.items, all.count);
	file->dwarf = dwarf_begin_elf(file->stand_in.elf, DWARF_C_READ, NULL);
	vec_free(&all);
	return file->dwarf;
}

bool dwarf_file_begin_shared(struct dwarf_file *file, struct error *error)
{
	const struct made_section strings = { ".debug_str", dwarf_file_bytes(file, "str") };

	if (dwarf_file_bytes(file, "info").at)
		return dwarf_file_begin(file, error);
	return dwarf_file_begin_with(file, &strings, 1) || dwarf_file_refused(error);
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	made_elf_free(&file->stand_in);
	elf_end(file->elf);
	text_list_free(&file->buffers);
	*file = (struct dwarf_file){ 0 };
}

Elf_Data *dwarf_file_next(const struct dwarf_file *file, const char *name,
			  struct elf_section *section)
{
	while (elf_file_next_section(file->elf, section)) {
		Elf_Data *data = strcmp(short_name(section), name) != 0
					 ? NULL
					 : elf_getdata(section->handle, NULL);

		if (data && data->d_buf)
			return data;
	}
	return NULL;
}

struct cursor dwarf_file_bytes(const struct dwarf_file *file, const char *name)
{
	const Elf_Data *data = dwarf_file_next(file, name, &(struct elf_section){ 0 });

	return data ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}
