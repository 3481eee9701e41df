#include "format/import/pprof_file.h"

#include "format/import/file_events.h"

enum {
	/* Of strings, and of the entries of each table. */
	MOST_ENTRIES = 1 << 23,
	RECOGNISED_SIZE = 256,
};

static bool is_profile_field(const struct protobuf_field *field)
{
	bool is_message = field->number <= PROFILE_STRING || field->number == PROFILE_PERIOD_TYPE;

	return field->number && field->number <= PROFILE_LAST_FIELD &&
	       (field->type == WIRE_BYTES ? is_message || field->number >= PROFILE_COMMENT
					  : !is_message && field->type == WIRE_NUMBER);
}

/* It has no magic number. But its fields have small numbers, which make bytes that no text has. */
bool pprof_file_recognise(struct cursor start)
{
	struct protobuf_field field;
	bool has_message = false;

	for (const uint8_t *first = start.at;
	     cursor_left(&start) && start.at - first < RECOGNISED_SIZE;) {
		struct cursor inner = start;

		/* The last field may go on past what has been read. */
		if (!protobuf_next(&start, &field))
			return has_message ||
			       (cursor_u8(&inner) == (PROFILE_STRING << 3 | WIRE_BYTES) &&
				!cursor_u8(&inner));
		if (!is_profile_field(&field))
			return false;
		inner = field.bytes;
		has_message |= field.number != PROFILE_STRING && cursor_left(&inner) &&
			       cursor_u8(&inner) == (PAIR_KEY << 3 | WIRE_NUMBER);
	}
	return has_message;
}

const char *pprof_file_text(struct pprof_file *file, struct cursor message, uint64_t number)
{
	return pprof_file_string(file, protobuf_number(message, number));
}

static void add_string(struct pprof_file *file, struct cursor bytes)
{
	char *text = arena_alloc(&file->arena, cursor_left(&bytes) + 1);

	if (cursor_left(&bytes))
		memcpy(text, bytes.at, cursor_left(&bytes));
	vec_push(&file->strings, text);
}

static struct map *table_of(struct pprof_file *file, uint64_t number)
{
	return number == PROFILE_MAPPING    ? &file->mappings
	       : number == PROFILE_LOCATION ? &file->locations
	       : number == PROFILE_FUNCTION ? &file->functions
					    : NULL;
}

static const char *index_tables(struct pprof_file *file)
{
	struct cursor rest = file->bytes;
	struct protobuf_field field;

	for (const uint8_t *start = rest.at; protobuf_next(&rest, &field); start = rest.at) {
		struct map *table = table_of(file, field.number);

		if (field.number == PROFILE_STRING)
			add_string(file, field.bytes);
		if (table)
			map_insert(table, protobuf_number(field.bytes, LOCATION_ID))->pointer =
				(void *)start;
		if (MAX(file->strings.count, table ? table->count : 0) > MOST_ENTRIES)
			return "it has over eight million names or locations, which is the limit";
	}
	return rest.failed || !file->strings.count ? PPROF_IS_DAMAGED : NULL;
}

static struct pprof_type type_in(struct pprof_file *file, struct cursor message)
{
	return (struct pprof_type){ pprof_file_text(file, message, PAIR_KEY),
				    pprof_file_text(file, message, PAIR_TEXT) };
}

/* The strings may come last, so whatever names one waits for a second pass. */
const char *pprof_file_open(struct pprof_file *file, struct cursor bytes)
{
	*file = (struct pprof_file){ bytes, .period_type = { "", "" }, .default_type = "" };

	const char *problem = index_tables(file);
	for (struct protobuf_field field; !problem && protobuf_next(&bytes, &field);) {
		if (field.number == PROFILE_SAMPLE_TYPE)
			vec_push(&file->types, type_in(file, field.bytes));
		else if (field.number == PROFILE_PERIOD_TYPE)
			file->period_type = type_in(file, field.bytes);
		else if (field.number == PROFILE_PERIOD)
			file->period = field.value;
		else if (field.number == PROFILE_TIME)
			file->time = field.value;
		else if (field.number == PROFILE_DURATION)
			file->duration = field.value <= INT64_MAX ? field.value : 0;
		else if (field.number == PROFILE_DEFAULT_TYPE)
			file->default_type = pprof_file_string(file, field.value);
		else if (field.number == PROFILE_COMMENT && file->comments.count < MOST_ENTRIES)
			protobuf_add_numbers(&file->comments, field);
		if (file->types.count > MOST_FILE_EVENTS)
			problem = TOO_MANY_EVENTS;
	}
	return problem ?: file->types.count ? NULL : "it does not say what its samples are of";
}

struct cursor pprof_file_find(const struct pprof_file *file, const struct map *table, uint64_t id)
{
	struct cursor rest = { map_pointer(table, id), .end = file->bytes.end };
	struct protobuf_field field;

	return rest.at && protobuf_next(&rest, &field) ? field.bytes
						       : (struct cursor){ .failed = true };
}

void pprof_file_free(struct pprof_file *file)
{
	arena_free(&file->arena);
	vec_free(&file->strings);
	vec_free(&file->types);
	vec_free(&file->comments);
	map_free(&file->mappings);
	map_free(&file->locations);
	map_free(&file->functions);
}
