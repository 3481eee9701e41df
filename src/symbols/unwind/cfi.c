#include "symbols/unwind/cfi.h"

#include "base/map.h"
#include "symbols/unwind/cfi_program.h"

#include <dwarf.h>

enum {
	FORMAT_MASK = 0x0f,
	RELATIVE_TO_MASK = 0x70,
	/* Its instructions run again for each function. A compiler's has some 30 bytes. */
	LARGEST_COMMON = 512
};

struct record {
	struct cursor body;
	bool is_common;
	uint64_t common_offset;
};

struct function_entry {
	struct unwind_range range;
	const struct cfi_common *common;
	struct cursor instructions;
};

/* `here` is the address of the pointer itself. */
static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t here)
{
	uint64_t base = (encoding & RELATIVE_TO_MASK) == DW_EH_PE_pcrel ? here : 0;

	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + cursor_u64(cursor);
	case DW_EH_PE_udata4:
		return base + cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return base + (uint64_t)(int64_t)(int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata2:
		return base + cursor_number(cursor, 2);
	case DW_EH_PE_sdata2:
		return base + (uint64_t)(int64_t)(int16_t)cursor_number(cursor, 2);
	case DW_EH_PE_uleb128:
		return base + cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return base + (uint64_t)cursor_sleb(cursor);
	default:
		cursor->failed = true;
		return 0;
	}
}

static uint64_t offset_in(const struct cfi_section *section, const struct cursor *cursor)
{
	return (uint64_t)(cursor->at - section->bytes.at);
}

static bool read_record(const struct cfi_section *section, struct cursor *cursor,
			struct record *record)
{
	uint64_t length = cursor_u32(cursor);
	bool is_wide = length == UINT32_MAX;

	if (is_wide)
		length = cursor_u64(cursor);

	const uint8_t *body = cursor_take(cursor, length);
	if (!body || !length)
		return false;
	record->body = cursor_over(body, length);

	uint64_t here = offset_in(section, &record->body);
	if (section->is_debug_frame) {
		record->common_offset = cursor_number(&record->body, is_wide ? 8 : 4);
		record->is_common = record->common_offset == (is_wide ? UINT64_MAX : UINT32_MAX);
	} else {
		record->common_offset = here - cursor_u32(&record->body);
		record->is_common = record->common_offset == here;
	}
	return true;
}

static bool read_augmentation(struct cursor *body, const char *letters, struct cfi_common *common)
{
	uint64_t size = cursor_uleb(body);
	const uint8_t *bytes = cursor_take(body, size);
	struct cursor data = cursor_over(bytes, bytes ? size : 0);

	common->has_augmentation = true;
	for (; *letters; letters++) {
		if (*letters == 'R')
			common->address_encoding = cursor_u8(&data);
		else if (*letters == 'P')
			read_pointer(&data, cursor_u8(&data), 0);
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'S')
			common->is_signal_frame = true;
	}
	return !data.failed;
}

static struct cfi_common *read_common(struct cursor body)
{
	struct cfi_common common = { 0 };
	uint8_t version = cursor_u8(&body);
	const char *augmentation = cursor_text(&body);

	if (version >= 4)
		cursor_take(&body, 2); /* the sizes of an address and a segment */
	common.code_alignment = cursor_uleb(&body);
	common.data_alignment = cursor_sleb(&body);
	common.return_register = version == 1 ? cursor_u8(&body) : cursor_uleb(&body);
	if (*augmentation == 'z') {
		if (!read_augmentation(&body, augmentation + 1, &common))
			return NULL;
	} else if (*augmentation) {
		if (strcmp(augmentation, "S") != 0)
			return NULL;
		common.is_signal_frame = true;
	}
	common.instructions = body;
	return body.failed ? NULL : xmemdup(&common, sizeof(common));
}

static const struct cfi_common *find_common(const struct cfi_section *section, struct map *commons,
					    uint64_t offset)
{
	const struct map_entry *known = map_find(commons, offset);
	struct cursor cursor = section->bytes;
	struct record record;

	if (known)
		return known->pointer;
	cursor_take(&cursor, offset);

	struct cfi_common *common = read_record(section, &cursor, &record) && record.is_common &&
						    cursor_left(&record.body) <= LARGEST_COMMON
					    ? read_common(record.body)
					    : NULL;
	map_insert(commons, offset)->pointer = common;
	return common;
}

static bool read_function(const struct cfi_section *section, struct cursor body,
			  struct function_entry *entry)
{
	uint8_t encoding = entry->common->address_encoding;

	entry->range.start =
		read_pointer(&body, encoding, section->address + offset_in(section, &body));

	uint64_t size = read_pointer(&body, encoding & FORMAT_MASK, 0);
	if (entry->common->has_augmentation)
		cursor_take(&body, cursor_uleb(&body));
	entry->range.size = (uint32_t)size;
	entry->instructions = body;
	/* The linker leaves the entries of discarded functions at address 0. */
	return !body.failed && entry->range.start && size <= UINT32_MAX;
}

static int compare_entries(const void *left, const void *right)
{
	const struct function_entry *a = left, *b = right;

	return COMPARE(a->range.start, b->range.start);
}

void cfi_flatten(struct unwind_table *table, const struct cfi_section *section)
{
	VEC(struct function_entry) entries = { 0 };
	struct cursor cursor = section->bytes;
	struct map commons = { 0 };
	struct record record;

	while (cursor_left(&cursor)) {
		struct function_entry entry = {
			.range.entry =
				section->is_debug_frame ? 0 : (uint32_t)offset_in(section, &cursor)
		};

		if (!read_record(section, &cursor, &record))
			break;
		entry.common = record.is_common
				       ? NULL
				       : find_common(section, &commons, record.common_offset);
		if (entry.common && read_function(section, record.body, &entry))
			vec_push(&entries, entry);
	}
	vec_sort(&entries, compare_entries);
	vec_foreach(entry, &entries)
		if (unwind_table_begin_entry(table, entry->range))
			cfi_program_run(table, entry->common, entry->instructions,
					entry->range.start);
	vec_free(&entries);
	map_free_pointers(&commons);
}

uint64_t cfi_header_target(struct cursor header, uint64_t address)
{
	enum {
		POINTER_OFFSET = 4
	};
	uint8_t version = cursor_u8(&header), encoding = cursor_u8(&header);

	cursor_take(&header, 2);

	uint64_t target = read_pointer(&header, encoding, address + POINTER_OFFSET);
	return version == 1 && !header.failed ? target : 0;
}
