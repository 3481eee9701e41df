#include "resolve/runtime/script_names.h"

#include "base/text.h"

/* With the programs and libraries, this stays within what a recording may hold. */
enum {
	MOST_SOURCE_FILES = 1 << 15
};

/* Every package has a file of this name. */
static bool says_nothing(const char *name)
{
	return !strcmp(name, "__init__.py") || !strcmp(name, "index.js");
}

/* With as many folders as it takes to be the first of that name. */
static const char *choose_name(struct script_names *names, const char *path)
{
	/* One of Node's own, such as node:internal/fs/utils, must not pass for the user's. */
	const char *name = text_starts_with(path, "node:") ? path : text_basename(path);

	while (name > path &&
	       (says_nothing(name) || map_find(&names->image_names, hash_text(0, name))))
		for (name--; name > path && name[-1] != '/';)
			name--;
	map_insert(&names->image_names, hash_text(0, name));
	return name;
}

static uint32_t image_of(struct script_names *names, const char *language, const char *path)
{
	uint64_t of_language = hash_text(0, language);

	if (names->images.count >= MOST_SOURCE_FILES &&
	    !map_find(&names->images, hash_text(of_language, path)))
		path = OTHER_NAME;

	struct map_entry *known = map_insert(&names->images, hash_text(of_language, path));
	if (!known->value)
		known->value =
			emit_image(names->emitter, (struct image){ .kind = IMAGE_SCRIPT,
								   .name = choose_name(names, path),
								   .path = path,
								   .language = language });
	return (uint32_t)known->value;
}

struct script_function script_names_function(struct script_names *names,
					     struct script_source source)
{
	struct function function = { .image_id = image_of(names, source.language, source.path),
				     .address = source.column,
				     .name = source.name,
				     .first_line = source.first_line,
				     .last_line = source.last_line };

	function.id = emit_function(names->emitter, function);

	struct map_entry *known = map_insert(&names->functions, function.id);
	if (!known->pointer) {
		size_t size = strlen(source.name) + 1;
		struct function *kept = known->pointer = xmalloc(sizeof(*kept) + size);

		*kept = function;
		kept->name = memcpy(kept + 1, source.name, size);
	}
	return (struct script_function){ function.id, function.image_id };
}

static uint32_t inlined_form(const struct script_names *names, uint32_t id)
{
	const struct function *original = map_pointer(&names->functions, id);

	if (!original)
		return id;

	struct function inlined = *original;
	inlined.flags |= FUNCTION_INLINED;
	return emit_function(names->emitter, inlined);
}

uint32_t script_names_location(struct script_names *names, struct script_function function,
			       uint32_t line, bool is_inlined)
{
	struct map_entry *known =
		map_insert(&names->locations, pair_key(function.id << 1 | is_inlined, line));

	if (!known->value) {
		uint64_t id = is_inlined ? inlined_form(names, function.id) : function.id;

		known->value =
			emit_location(names->emitter, (struct location){ 0, function.image, line,
									 .functions = { &id, 1 } });
	}
	return (uint32_t)known->value;
}

static uint32_t location_without_source(struct script_names *names, struct image image,
					struct function function)
{
	function.image_id = emit_image(names->emitter, image);
	return script_names_location(
		names,
		(struct script_function){ emit_function(names->emitter, function),
					  function.image_id },
		0, false);
}

uint32_t script_names_unknown(struct script_names *names, const char *language, const char *note)
{
	char *image = xasprintf("[%s]", language);
	uint32_t location = location_without_source(
		names, (struct image){ .kind = IMAGE_SCRIPT, .name = image, .language = language },
		(struct function){ .flags = FUNCTION_UNNAMED, .name = "[unknown]", .note = note });

	free(image);
	map_insert(&names->unknown, location);
	return location;
}

bool script_names_is_unknown(const struct script_names *names, uint32_t location)
{
	return map_find(&names->unknown, location);
}

uint32_t script_names_stub(struct script_names *names, const char *image, const char *name)
{
	return location_without_source(names, (struct image){ .kind = IMAGE_JIT, .name = image },
				       (struct function){ .name = name });
}

uint32_t script_names_nameless(struct script_names *names, const char *image, const char *label,
			       const char *note)
{
	uint32_t location = location_without_source(
		names, (struct image){ .kind = IMAGE_JIT, .name = image },
		(struct function){ .flags = FUNCTION_UNNAMED, .name = label, .note = note });

	map_insert(&names->unknown, location);
	return location;
}

void script_names_free(struct script_names *names)
{
	map_free(&names->images);
	map_free(&names->image_names);
	map_free_pointers(&names->functions);
	map_free(&names->locations);
	map_free(&names->unknown);
}
