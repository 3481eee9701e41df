#include "format/import/kernel_map.h"

#include "format/import/lines.h"

#include <inttypes.h>

enum {
	MOST_SYMBOLS = 1 << 21,
	LARGEST_MAP = 256 << 20
};

void kernel_map_add(struct kernel_map *map, uint64_t address, char type, const char *name)
{
	vec_push(&map->symbols, { address, arena_text(&map->arena, name), type });
}

static bool add_line(struct kernel_map *map, char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (rest == line || *rest != ' ')
		return false;

	const char *type = strtok_r(rest, " ", &rest), *name = strtok_r(NULL, " ", &rest);
	if (!name || type[1])
		return false;
	kernel_map_add(map, address, *type, name);
	return true;
}

static bool read_lines(struct kernel_map *map, struct lines *lines, struct error *error)
{
	uint64_t stray = 0;

	for (char *line; (line = lines_next(lines));) {
		if (strstr(line, "The real System.map is in"))
			return error_set(error,
					 "%s is Debian's stub, not a real System.map: that is in "
					 "the kernel's -dbg package, under "
					 "/usr/lib/debug/boot. A copy of /proc/kallsyms, made as "
					 "root, will do too",
					 map->path);
		if (map->symbols.count == MOST_SYMBOLS || lines->input->offset > LARGEST_MAP)
			input_refuse(
				lines->input,
				"it has over two million symbols or 256 MiB, which are the limits");
		/* A prompt may stand above or below; inside, a bad line would give its ticks to
		 * another. */
		if (!add_line(map, line))
			stray = stray || !map->symbols.count || !*line ? stray : lines->number;
		else if (stray)
			return error_set(error,
					 "%s, line %" PRIu64
					 ": expected an address, a letter and a name",
					 map->path, stray);
	}
	return !lines->input->problem || input_fail(lines->input, error);
}

bool kernel_map_read(struct kernel_map *map, const char *path, struct error *error)
{
	struct input input;
	struct lines lines = { .input = &input };

	map->path = path;
	if (!input_open(&input, path, error))
		return false;
	input_detect_encoding(&input);

	bool was_read =
		input_starts_with(&input, "\177ELF")
			? error_set(error, "%s is an ELF file; give it as --vmlinux, not --map",
				    path)
			: read_lines(map, &lines, error);
	lines_free(&lines);
	input_close(&input);
	return was_read && kernel_map_finish(map, error);
}

bool kernel_map_is_text_end(const struct map_symbol *symbol)
{
	return !strcmp(symbol->name, "_etext") || !strcmp(symbol->name, "__etext");
}

bool kernel_map_finish(struct kernel_map *map, struct error *error)
{
	const struct map_symbol *start = NULL;

	vec_foreach(symbol, &map->symbols)
		if (!start && (!strcmp(symbol->name, "_stext") || !strcmp(symbol->name, "__stext")))
			start = symbol;
	if (!start)
		return error_set(error,
				 "%s has no _stext, so it is not the list of a kernel's symbols",
				 map->path);
	if (!start->address)
		return error_set(error,
				 "the addresses in %s are all zero; read /proc/kallsyms as root, "
				 "with kernel.kptr_restrict below 2, or give --map a System.map",
				 map->path);
	map->text_start = (size_t)(start - map->symbols.items);
	vec_foreach(symbol, &map->symbols)
		if (!map->text_size && kernel_map_is_text_end(symbol) &&
		    symbol->address > start->address)
			map->text_size = symbol->address - start->address;
	return true;
}

void kernel_map_free(struct kernel_map *map)
{
	vec_free(&map->symbols);
	arena_free(&map->arena);
}
