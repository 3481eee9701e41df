#include "resolve/runtime/hotspot/hotspot_tables.h"

#include "base/cursor.h"

enum {
	MOST_ENTRIES = 8192,
	MOST_PAGES = 1024,
	SMALLEST_PAGE = 4096,
};

struct reading {
	struct hotspot_tables *tables;
	struct hotspot_pages pages;
	const struct runtime_file *file;
};

uint64_t hotspot_field(const void *copy, size_t copy_size, uint64_t offset, size_t size)
{
	struct cursor bytes = cursor_over(copy, copy_size);

	cursor_take(&bytes, offset);
	return cursor_number(&bytes, size);
}

void hotspot_read_name(struct process_memory *memory, uint64_t address, hotspot_name name)
{
	size_t in_page = MIN(SMALLEST_PAGE - address % SMALLEST_PAGE, HOTSPOT_NAME_SIZE - 1);

	memset(name, 0, HOTSPOT_NAME_SIZE);
	if (address && process_memory_read(memory, address, name, in_page) &&
	    strlen(name) == in_page)
		process_memory_read(memory, address + in_page, name + in_page,
				    HOTSPOT_NAME_SIZE - 1 - in_page);
}

static void copy_from_pages(struct hotspot_pages *pages, uint64_t address, void *into, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		uint64_t offset = (address + done) % SMALLEST_PAGE, start = address + done - offset;
		uint8_t *page = map_pointer(&pages->copies, start);

		if (!page) {
			if (pages->copies.count == MOST_PAGES)
				map_free_pointers(&pages->copies);
			page = xcalloc(1, SMALLEST_PAGE);
			process_memory_read(pages->memory, start, page, SMALLEST_PAGE);
			map_insert(&pages->copies, start)->pointer = page;
		}
		part = MIN(size - done, SMALLEST_PAGE - offset);
		memcpy((uint8_t *)into + done, page + offset, part);
	}
}

uint64_t hotspot_pages_word(struct hotspot_pages *pages, uint64_t address)
{
	uint64_t word;

	copy_from_pages(pages, address, &word, sizeof(word));
	return word;
}

void hotspot_pages_name(struct hotspot_pages *pages, uint64_t address, hotspot_name name)
{
	copy_from_pages(pages, address, name, HOTSPOT_NAME_SIZE - 1);
	name[HOTSPOT_NAME_SIZE - 1] = 0;
}

/* The value of a variable such as gHotSpotVMTypeEntrySizeOffset. */
static uint64_t exported(struct reading *reading, const char *table, const char *suffix)
{
	hotspot_name name;

	snprintf(name, sizeof(name), "gHotSpotVM%s%s", table, suffix);
	return hotspot_pages_word(&reading->pages, runtime_file_symbol(reading->file, name));
}

/* Returns whether it has entries, and an end. */
static bool read_table(struct reading *reading, const char *table, bool has_fields)
{
	struct hotspot_pages *pages = &reading->pages;
	uint64_t entry = exported(reading, table, "s");
	uint64_t stride = exported(reading, table, "EntryArrayStride");
	uint64_t type_at = exported(reading, table, "EntryTypeNameOffset");
	uint64_t value_at =
		exported(reading, table, has_fields ? "EntryOffsetOffset" : "EntrySizeOffset");
	uint64_t field_at = exported(reading, table, "EntryFieldNameOffset");
	uint64_t static_at = exported(reading, table, "EntryAddressOffset");

	for (size_t i = 0; i < MOST_ENTRIES; i++, entry += stride) {
		uint64_t value = hotspot_pages_word(pages, entry + value_at);
		hotspot_name type, field;
		char name[sizeof(type) + sizeof("::") + sizeof(field)];

		hotspot_pages_name(pages, hotspot_pages_word(pages, entry + type_at), type);
		if (!*type)
			return i;
		if (has_fields) {
			hotspot_pages_name(pages, hotspot_pages_word(pages, entry + field_at),
					   field);
			snprintf(name, sizeof(name), "%s::%s", type, field);
			value = hotspot_pages_word(pages, entry + static_at) ?: value;
		}
		map_insert(&reading->tables->values, hash_text(0, has_fields ? name : type))
			->value = value;
	}
	return false;
}

bool hotspot_tables_read(struct hotspot_tables *tables, struct process_memory *memory,
			 const struct runtime_file *file)
{
	struct reading reading = { tables, { .memory = memory }, file };

	hotspot_tables_free(tables);

	bool is_read = read_table(&reading, "Struct", true) && read_table(&reading, "Type", false);
	map_free_pointers(&reading.pages.copies);
	return is_read && !memory->failure;
}

static const struct map_entry *find(const struct hotspot_tables *tables, const char *names)
{
	const struct map_entry *found = NULL;

	while (*names && !found) {
		int length = (int)strcspn(names, "|");
		hotspot_name name;

		snprintf(name, sizeof(name), "%.*s", length, names);
		found = map_find(&tables->values, hash_text(0, name));
		names += length + (names[length] == '|');
	}
	return found;
}

bool hotspot_tables_have(const struct hotspot_tables *tables, const char *name)
{
	return find(tables, name);
}

uint64_t hotspot_tables_find(const struct hotspot_tables *tables, const char *names)
{
	const struct map_entry *found = find(tables, names);

	return found ? found->value : 0;
}

uint64_t hotspot_tables_need(struct hotspot_tables *tables, const char *names)
{
	if (!tables->missing && !find(tables, names))
		tables->missing = names;
	return hotspot_tables_find(tables, names);
}

void hotspot_tables_free(struct hotspot_tables *tables)
{
	map_free(&tables->values);
	tables->missing = NULL;
}
