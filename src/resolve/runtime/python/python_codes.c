#include "resolve/runtime/python/python_codes.h"

#include "base/text.h"
#include "resolve/runtime/python/python_lines.h"
#include "resolve/runtime/script_text.h"

#define LANGUAGE "python"

enum {
	LOCATION_SIZE = 2 * sizeof(struct map_entry),
};

struct known_code {
	struct script_function function; /* zero until it is in a stack */
	struct python_code header;
	uint8_t bytes[];
};

void python_codes_add(struct python_codes *codes, struct cursor bytes)
{
	const uint8_t *start = cursor_take(&bytes, sizeof(struct python_code));
	struct python_code header;

	if (!start)
		return;
	memcpy(&header, start, sizeof(header));

	size_t size = (size_t)header.name.size + header.file.size + header.lines_size;
	if (size > cursor_left(&bytes) || map_find(&codes->codes, header.id))
		return;

	struct known_code *code = xmalloc(sizeof(*code) + size);
	*code = (struct known_code){ .header = header };
	memcpy(code->bytes, bytes.at, size);
	map_insert(&codes->codes, header.id)->pointer = code;
	codes->size += sizeof(*code) + size;
}

/* A str has one, two or four bytes for each character. */
static char *decode(const uint8_t *bytes, struct python_text text)
{
	return script_text(cursor_over(bytes, text.size), MIN(MAX(text.character_size, 1), 4),
			   text.is_cut);
}

static struct python_lines lines_of(const struct python_codes *codes, const struct known_code *code)
{
	const struct python_code *header = &code->header;

	return (struct python_lines){
		codes->minor, header->first_line,
		cursor_over(code->bytes + header->name.size + header->file.size, header->lines_size)
	};
}

/* From 3.13, a call of a class runs __init__ below a frame that has no source. */
static bool is_shim(const struct known_code *code)
{
	const struct python_code *header = &code->header;

	return !header->first_line && header->name.size == header->file.size &&
	       !memcmp(code->bytes, code->bytes + header->name.size, header->name.size);
}

static void define_function(const struct python_codes *codes, struct script_names *names,
			    struct known_code *code)
{
	char *name = decode(code->bytes, code->header.name);
	char *path = decode(code->bytes + code->header.name.size, code->header.file);

	code->function = script_names_function(
		names,
		(struct script_source){ LANGUAGE, path, name, code->header.first_line,
					.last_line = python_lines_last(lines_of(codes, code)) });
	free(name);
	free(path);
}

uint32_t python_codes_locate(struct python_codes *codes, struct script_names *names, uint64_t id,
			     int32_t instruction)
{
	uint64_t key = hash_mix(id, (uint32_t)instruction);
	uint32_t location = (uint32_t)map_value(&codes->locations, key);
	struct known_code *code = location ? NULL : map_pointer(&codes->codes, id);

	if (!code)
		return location;
	if (is_shim(code)) {
		location = PYTHON_SHIM;
	} else {
		if (!code->function.id)
			define_function(codes, names, code);
		location = script_names_location(
			names, code->function,
			python_lines_find(lines_of(codes, code), instruction), false);
	}
	map_insert(&codes->locations, key)->value = location;
	codes->size += LOCATION_SIZE;
	return location;
}

void python_codes_free(struct python_codes *codes)
{
	map_free_pointers(&codes->codes);
	map_free(&codes->locations);
}

uint32_t python_codes_unread(struct script_names *names)
{
	return script_names_unknown(names, LANGUAGE,
				    "a Python function whose name could not be read: its page was "
				    "not in memory, or too many new functions came at once");
}
