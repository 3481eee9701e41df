#include "symbols/dwarf/abbreviations.h"

#define MARK_OF_64_BITS 0xffffffff
#define UNSUPPORTED "refers to shared DWARF with 64-bit offsets, which functop cannot follow"

#define TWO_BYTE_LEB128(number)                                                                    \
	{                                                                                          \
		((number)&0x7f) | 0x80, (number) >> 7                                              \
	}

/* A byte longer than the form that it replaces. */
static const uint8_t gnu_form[] = TWO_BYTE_LEB128(DW_FORM_GNU_ref_alt);
static const uint8_t id_name[] = TWO_BYTE_LEB128(SKELETON_ID_ATTRIBUTE);

struct form_place {
	size_t offset;
};

typedef VEC(struct form_place) form_places;

/* Renames the ids as it goes, which takes no room. */
static bool find_forms(struct cursor abbreviations, form_places *places, struct error *error)
{
	const uint8_t *start = abbreviations.at;

	while (cursor_left(&abbreviations) && !abbreviations.failed) {
		if (!cursor_uleb(&abbreviations))
			continue;
		cursor_uleb(&abbreviations); /* the tag */
		cursor_u8(&abbreviations);   /* whether it has children */
		for (uint64_t name = 1, form = 1; (name || form) && !abbreviations.failed;) {
			uint8_t *name_at = (uint8_t *)abbreviations.at;

			name = cursor_uleb(&abbreviations);
			if (name == DW_AT_GNU_dwo_id &&
			    abbreviations.at == name_at + sizeof(id_name))
				memcpy(name_at, id_name, sizeof(id_name));

			const uint8_t *at = abbreviations.at;
			form = cursor_uleb(&abbreviations);
			if (form == DW_FORM_implicit_const)
				cursor_sleb(&abbreviations);
			else if (form == DW_FORM_ref_sup8)
				return error_set(error, UNSUPPORTED);
			else if (form == DW_FORM_ref_sup4 && *at == form)
				vec_push(places, { (size_t)(at - start) });
		}
	}
	return true;
}

static bool replace_forms(struct dwarf_file *file, const form_places *places, struct error *error)
{
	struct elf_section section = { 0 };
	const Elf_Data *data = dwarf_file_next(file, "abbrev", &section);
	const uint8_t *old = data->d_buf;
	byte_vec new = { 0 };
	size_t done = 0;

	vec_foreach(place, places) {
		vec_append(&new, old + done, place->offset - done);
		vec_append(&new, gnu_form, sizeof(gnu_form));
		done = place->offset + 1;
	}
	vec_append(&new, old + done, data->d_size - done);
	vec_push(&file->buffers, (char *)new.items);
	return elf_file_replace_bytes(section.handle, cursor_over(new.items, new.count)) ||
	       error_set(error, "cannot be read: %s", elf_errmsg(-1));
}

/* Each unit says where its abbreviations start, and those have moved. */
static bool move_offsets(struct cursor units, const form_places *places, struct error *error)
{
	while (cursor_left(&units)) {
		uint32_t length = cursor_u32(&units);

		if (length == MARK_OF_64_BITS)
			return error_set(error, UNSUPPORTED);

		const uint8_t *start = cursor_take(&units, length);
		struct cursor header = cursor_over(start, start ? length : 0);
		if (cursor_u16(&header) >= 5)
			cursor_u16(&header); /* its type, and the size of an address */

		uint8_t *field = (uint8_t *)header.at;
		uint32_t offset = cursor_u32(&header);
		offset += (uint32_t)vec_count_up_to(places, offset, offset);
		if (!header.failed)
			memcpy(field, &offset, sizeof(offset));
	}
	return true;
}

bool abbreviations_adapt(struct dwarf_file *file, struct error *error)
{
	form_places places = { 0 };
	bool is_done = find_forms(dwarf_file_bytes(file, "abbrev"), &places, error);

	if (is_done && places.count)
		is_done = replace_forms(file, &places, error) &&
			  move_offsets(dwarf_file_bytes(file, "info"), &places, error) &&
			  move_offsets(dwarf_file_bytes(file, "types"), &places, error);
	vec_free(&places);
	return is_done;
}
