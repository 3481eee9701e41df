#include "resolve/runtime/hotspot/hotspot_tables.h"

#include "base/cursor.h"

enum {
	MOST_ENTRIES = 8192,
	LARGEST_ENTRY = 128,
	SMALLEST_PAGE = 4096,
};

struct reading {
	struct hotspot_tables *tables;
	struct process_memory *memory;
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

/* The value of a variable such as gHotSpotVMTypeEntrySizeOffset. */
static uint64_t exported(const struct reading *reading, const char *table, const char *suffix)
{
	char name[HOTSPOT_NAME_SIZE];

	snprintf(name, sizeof(name), "gHotSpotVM%s%s", table, suffix);
	return process_memory_number(reading->memory, runtime_file_symbol(reading->file, name),
				     sizeof(uint64_t));
}

/* Returns whether it has come to the table's end. */
static bool read_table(const struct reading *reading, const char *table, bool has_fields)
{
	uint64_t address = exported(reading, table, "s");
	uint64_t stride = exported(reading, table, "EntryArrayStride");
	uint64_t type_at = exported(reading, table, "EntryTypeNameOffset");
	uint64_t value_at =
		exported(reading, table, has_fields ? "EntryOffsetOffset" : "EntrySizeOffset");
	uint64_t field_at = has_fields ? exported(reading, table, "EntryFieldNameOffset") : 0;
	uint64_t static_at = has_fields ? exported(reading, table, "EntryAddressOffset") : 0;
	uint8_t entry[LARGEST_ENTRY];
	uint64_t last_type = 0;
	hotspot_name type, field;

	if (!stride || stride > sizeof(entry))
		return false;
	for (size_t i = 0; i < MOST_ENTRIES; i++) {
		if (!process_memory_read(reading->memory, address + i * stride, entry, stride))
			return false;

		uint64_t type_name = hotspot_field(entry, stride, type_at, sizeof(uint64_t));
		uint64_t value = hotspot_field(entry, stride, value_at, sizeof(uint64_t));
		char name[sizeof(type) + sizeof("::") + sizeof(field)];

		if (!type_name)
			return i;
		if (type_name != last_type)
			hotspot_read_name(reading->memory, last_type = type_name, type);
		if (has_fields) {
			hotspot_read_name(reading->memory,
					  hotspot_field(entry, stride, field_at, sizeof(uint64_t)),
					  field);
			snprintf(name, sizeof(name), "%s::%s", type, field);
			value = hotspot_field(entry, stride, static_at, sizeof(uint64_t)) ?: value;
		}
		map_insert(&reading->tables->values, hash_text(0, has_fields ? name : type))
			->value = value;
	}
	return false;
}

bool hotspot_tables_read(struct hotspot_tables *tables, struct process_memory *memory,
			 const struct runtime_file *file)
{
	struct reading reading = { tables, memory, file };

	hotspot_tables_free(tables);
	return read_table(&reading, "Struct", true) && read_table(&reading, "Type", false) &&
	       !memory->failure;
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
