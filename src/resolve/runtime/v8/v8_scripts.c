#include "resolve/runtime/v8/v8_scripts.h"

#include "base/text.h"
#include "resolve/runtime/v8/v8_strings.h"

#include <ctype.h>

#define FILE_URL "file://"
/* As in V8's own stack traces, for the code of eval() and new Function(). */
#define NO_PATH "<anonymous>"

enum {
	LONGEST_SOURCE = 64 << 20,
	MOST_LINES = 2 << 20,
};

struct line_finder {
	struct v8_script *script;
	size_t after_return; /* the position that follows the last carriage return */
};

static bool ends_line(uint16_t character)
{
	return character == '\n' || character == '\r' || (character | 1) == 0x2029;
}

static void find_lines(void *context, struct v8_characters characters)
{
	struct line_finder *finder = context;
	struct v8_script *script = finder->script;
	size_t i = 0;

	for (; i < characters.count && script->lines.count < MOST_LINES; i++) {
		uint16_t character = v8_character(characters, i);

		if (!ends_line(character))
			continue;

		size_t position = script->length + i;
		if (character == '\n' && position && position == finder->after_return)
			script->lines.count--;
		if (character == '\r')
			finder->after_return = position + 1;
		vec_push(&script->lines, { (uint32_t)position + 1 });
	}
	script->length += i;
}

/* Makes a path of a file's URL, in place. */
static void decode_url(char *name)
{
	char *to = name;

	if (!text_starts_with(name, FILE_URL "/"))
		return;
	for (const char *from = name + strlen(FILE_URL); *from && !strchr("?#", *from); to++) {
		bool is_escape =
			from[0] == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2]);

		*to = (char)(is_escape ? strtol((char[]){ from[1], from[2], '\0' }, NULL, 16)
				       : *from);
		from += is_escape ? 3 : 1;
	}
	*to = '\0';
}

static char *read_path(struct v8_heap *heap, uint64_t name)
{
	struct v8_object object;
	int32_t type = v8_heap_read(heap, name, &object);

	if (type >= heap->layout->types.first_nonstring)
		return xstrdup(NO_PATH);

	char *path = v8_string_text(heap, name);
	if (path && !*path)
		text_replace(&path, NO_PATH);
	if (path)
		decode_url(path);
	return path;
}

static void free_script(struct v8_script *script)
{
	free(script->path);
	vec_free(&script->lines);
	free(script);
}

/* Young strings move. Then the script points to their new places. */
static bool has_same_strings(struct v8_heap *heap, const struct v8_object *script)
{
	const struct v8_layout *layout = heap->layout;
	struct v8_object again;

	return v8_heap_read(heap, script->address | 1, &again) == layout->types.script &&
	       v8_field(&again, layout->script.source) == v8_field(script, layout->script.source) &&
	       v8_field(&again, layout->script.name) == v8_field(script, layout->script.name);
}

static struct v8_script *read_script(struct v8_heap *heap, const struct v8_object *object)
{
	const struct v8_layout *layout = heap->layout;
	struct v8_script *script = NEW(struct v8_script);
	struct line_finder finder = { .script = script };

	script->path = read_path(heap, v8_field(object, layout->script.name));
	script->line_offset = v8_integer(v8_field(object, layout->script.line_offset));
	vec_push(&script->lines, { 0 });

	enum v8_string_result result = v8_string_read(heap, v8_field(object, layout->script.source),
						      LONGEST_SOURCE, find_lines, &finder);
	if (result != V8_STRING_READ)
		vec_free(&script->lines);
	if (script->path && result != V8_STRING_UNREADABLE && has_same_strings(heap, object))
		return script;
	free_script(script);
	return NULL;
}

const struct v8_script *v8_scripts_get(struct v8_scripts *scripts, struct v8_heap *heap,
				       const struct v8_object *script)
{
	/* Each worker counts its own ids. */
	uint64_t key = hash_mix(script->address, v8_field(script, heap->layout->script.id));
	struct v8_script *known = map_pointer(&scripts->all, key);

	if (!known && (known = read_script(heap, script))) {
		map_insert(&scripts->all, key)->pointer = known;
		scripts->bytes += sizeof(*known) + strlen(known->path) +
				  known->lines.capacity * vec_item_size(&known->lines);
	}
	return known;
}

void v8_scripts_free(struct v8_scripts *scripts)
{
	map_foreach(entry, &scripts->all)
		free_script(entry->pointer);
	map_free(&scripts->all);
	scripts->bytes = 0;
}

uint32_t v8_script_line(const struct v8_script *script, int32_t position)
{
	if (!script || !script->lines.count || position < 0 || (size_t)position > script->length)
		return 0;

	int64_t line = (int64_t)vec_count_up_to(&script->lines, position, (uint32_t)position) +
		       script->line_offset;
	return (uint32_t)MAX(line, 0);
}

uint32_t v8_script_column(const struct v8_script *script, int32_t position)
{
	if (!v8_script_line(script, position))
		return 0;

	size_t line = vec_count_up_to(&script->lines, position, (uint32_t)position) - 1;
	return (uint32_t)position - script->lines.items[line].position + 1;
}
