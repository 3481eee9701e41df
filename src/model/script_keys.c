#include "model/script_keys.h"

enum {
	MOST_FOLDERS = 16
};

/* Of the name, and the end of the path with so many folders. */
static uint64_t key_of(const struct function *function, unsigned folders)
{
	const char *path = function->image->path, *tail = strchr(path, '\0');

	while (tail > path && (tail[-1] != '/' || folders--))
		tail--;
	return hash_text(hash_text(0, function->name), tail);
}

static void note_key(struct script_keys *keys, struct map *firsts, uint64_t key,
		     const struct function *function)
{
	struct map_entry *entry = map_insert(firsts, key);
	const struct function *first = entry->pointer = entry->pointer ?: (void *)function;

	if (first->image != function->image)
		map_insert(&keys->in_several_files, key);
	else if (first->first_line != function->first_line)
		map_insert(&keys->on_several_lines, key);
}

void script_keys_note(struct script_keys *keys, const struct catalog *catalog)
{
	struct map firsts = { 0 };

	vec_foreach(function, &catalog->functions)
		for (unsigned folders = 0;
		     function_is_in_script(*function) && folders <= MOST_FOLDERS; folders++)
			note_key(keys, &firsts, key_of(*function, folders), *function);
	map_free(&firsts);
}

uint64_t script_keys_find(const struct script_keys *keys, const struct function *function)
{
	uint64_t key = key_of(function, 0);

	for (unsigned folders = 1;
	     folders <= MOST_FOLDERS && map_find(&keys->in_several_files, key); folders++)
		key = key_of(function, folders);
	return map_find(&keys->on_several_lines, key) ? hash_mix(key, function->first_line) : key;
}

void script_keys_free(struct script_keys *keys)
{
	map_free(&keys->in_several_files);
	map_free(&keys->on_several_lines);
}
