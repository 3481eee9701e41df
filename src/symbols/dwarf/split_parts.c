#include "symbols/dwarf/split_parts.h"

/* A package is of GNU's version 2 for DWARF 4, or else of version 5. */
static const struct {
	const char *name;
	uint32_t column_in_2, column_in_5; /* 0 if it has none */
} known_parts[PART_COUNT] = {
	[PART_INFO] = { ".debug_info.dwo", 1, 1 },
	[PART_TYPES] = { ".debug_types.dwo", 2, 0 },
	[PART_ABBREV] = { ".debug_abbrev.dwo", 3, 3 },
	[PART_LOC] = { ".debug_loc.dwo", 5, 0 },
	[PART_LOCLISTS] = { ".debug_loclists.dwo", 0, 5 },
	[PART_RNGLISTS] = { ".debug_rnglists.dwo", 0, 8 },
	[PART_STR_OFFSETS] = { ".debug_str_offsets.dwo", 6, 6 },
	[PART_STR] = { ".debug_str.dwo", 0, 0 },
};

struct package_index {
	uint32_t version, columns, units, slots;
	struct cursor ids, rows, kinds, offsets, sizes;
};

static const char *short_name(enum split_part part)
{
	return known_parts[part].name + strlen(".debug_");
}

static void use_owned(struct split_parts *parts, enum split_part part)
{
	parts->sections[part].bytes =
		cursor_over(parts->owned[part].items, parts->owned[part].count);
}

/* GCC gives each type unit a section of its own, of which libdw would read only the first. */
void split_parts_of_file(struct split_parts *parts, const struct dwarf_file *file)
{
	*parts = (struct split_parts){ 0 };
	for (enum split_part part = 0; part < PART_COUNT; part++) {
		struct elf_section section = { 0 };

		for (const Elf_Data *data;
		     (data = dwarf_file_next(file, short_name(part), &section));)
			vec_append(&parts->owned[part], data->d_buf, data->d_size);
		parts->sections[part].name = known_parts[part].name;
		use_owned(parts, part);
	}
}

static struct cursor take_array(struct cursor *bytes, uint64_t count, size_t item_size)
{
	uint64_t size = MIN(count, UINT32_MAX) * item_size;
	const uint8_t *start = cursor_take(bytes, size);

	return cursor_over(start, start ? size : 0);
}

static uint64_t item(struct cursor array, uint64_t index, size_t item_size)
{
	cursor_take(&array, index * item_size);
	return cursor_number(&array, item_size);
}

static bool read_index(struct cursor bytes, struct package_index *index)
{
	index->version = cursor_u32(&bytes);
	index->columns = cursor_u32(&bytes);
	index->units = cursor_u32(&bytes);
	index->slots = cursor_u32(&bytes);
	index->ids = take_array(&bytes, index->slots, sizeof(uint64_t));
	index->rows = take_array(&bytes, index->slots, sizeof(uint32_t));
	index->kinds = take_array(&bytes, index->columns, sizeof(uint32_t));

	uint64_t cells = (uint64_t)index->units * index->columns;
	index->offsets = take_array(&bytes, cells, sizeof(uint32_t));
	index->sizes = take_array(&bytes, cells, sizeof(uint32_t));
	return !bytes.failed && (index->version == 2 || index->version == 5);
}

/* Counted from 1; or 0. The standard prescribes this hashing. */
static uint64_t find_row(const struct package_index *index, uint64_t id)
{
	uint64_t mask = index->slots - 1, step = (id >> 32 & mask) | 1;

	for (uint64_t tries = 0; tries < index->slots; tries++) {
		uint64_t slot = (id + tries * step) & mask;
		uint64_t row = item(index->rows, slot, sizeof(uint32_t));

		if (!row || item(index->ids, slot, sizeof(uint64_t)) == id)
			return row <= index->units ? row : 0;
	}
	return 0;
}

static struct cursor share_of(const struct package_index *index, uint64_t row, enum split_part part,
			      struct cursor section)
{
	uint32_t kind =
		index->version == 2 ? known_parts[part].column_in_2 : known_parts[part].column_in_5;

	for (uint64_t column = 0; kind && column < index->columns; column++) {
		uint64_t cell = (row - 1) * index->columns + column;

		if (item(index->kinds, column, sizeof(uint32_t)) != kind)
			continue;
		cursor_take(&section, item(index->offsets, cell, sizeof(uint32_t)));
		return take_array(&section, item(index->sizes, cell, sizeof(uint32_t)), 1);
	}
	return cursor_over(NULL, 0);
}

/* A package has one section of strings for all its units, which is too much to copy for each. */
static void pick_strings(struct split_parts *parts, struct cursor all, size_t header_size,
			 size_t offset_size)
{
	struct cursor old = parts->sections[PART_STR_OFFSETS].bytes;
	byte_vec *offsets = &parts->owned[PART_STR_OFFSETS], *strings = &parts->owned[PART_STR];
	const uint8_t *header = cursor_take(&old, header_size);

	parts->sections[PART_STR].bytes = all;
	if (!header)
		return;
	vec_append(offsets, header, header_size);
	while (cursor_left(&old) >= offset_size) {
		uint64_t offset = strings->count;
		struct cursor rest = all;

		cursor_take(&rest, cursor_number(&old, offset_size));

		const char *text = cursor_text(&rest);
		vec_append(offsets, &offset, offset_size);
		vec_append(strings, text, strlen(text) + 1);
		if (strings->count > cursor_left(&all))
			return;
	}
	use_owned(parts, PART_STR_OFFSETS);
	use_owned(parts, PART_STR);
}

bool split_parts_of_package(struct split_parts *parts, const struct dwarf_file *package,
			    const char *index_name, uint64_t id, size_t offset_size)
{
	struct package_index index;
	uint64_t row = read_index(dwarf_file_bytes(package, index_name), &index)
			       ? find_row(&index, id)
			       : 0;

	*parts = (struct split_parts){ 0 };
	if (!row)
		return false;
	for (enum split_part part = 0; part < PART_COUNT; part++)
		parts->sections[part] = (struct made_section){
			known_parts[part].name,
			share_of(&index, row, part, dwarf_file_bytes(package, short_name(part)))
		};
	/* From DWARF 5 on, a length and a version come first, which take as much as two offsets. */
	pick_strings(parts, dwarf_file_bytes(package, short_name(PART_STR)),
		     index.version == 5 ? 2 * offset_size : 0, offset_size);
	return true;
}

uint32_t split_parts_package_version(const struct dwarf_file *package)
{
	return (uint32_t)item(dwarf_file_bytes(package, "cu_index"), 0, sizeof(uint32_t));
}

size_t split_parts_size(const struct split_parts *parts)
{
	size_t size = 0;

	for (enum split_part part = 0; part < PART_COUNT; part++)
		size += cursor_left(&parts->sections[part].bytes);
	return size;
}

void split_parts_free(struct split_parts *parts)
{
	for (enum split_part part = 0; part < PART_COUNT; part++)
		vec_free(&parts->owned[part]);
}
