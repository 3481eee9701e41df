#include "format/export/source_lines.h"

#include "symbols/build_search.h"

struct program {
	struct object_file *file;
	struct debug_info *dwarf;
};

static const struct program *program_of(struct source_lines *lines, const struct image *image)
{
	struct map_entry *known = map_insert(&lines->programs, image->id);

	if (!known->pointer) {
		struct build_search search = { image->path, image->name, image->build_id,
					       .symfs = lines->paths->symfs };
		struct program *program = known->pointer = NEW(struct program);

		if (build_search_run(&search))
			*program = (struct program){ search.file,
						     object_file_borrow_dwarf(search.file) };
		free(search.found_at);
	}
	return known->pointer;
}

source_place_vec source_lines_find(struct source_lines *lines, const struct function *function,
				   uint64_t address)
{
	/* A function has an address only if its locations are as linked. */
	const struct program *program = lines->paths && function->address &&
							function->image->kind == IMAGE_FILE &&
							*function->image->build_id
						? program_of(lines, function->image)
						: NULL;

	return program && program->dwarf ? debug_info_places(program->dwarf, address)
					 : (source_place_vec){ 0 };
}

void source_lines_free(struct source_lines *lines)
{
	map_foreach(entry, &lines->programs) {
		struct program *program = entry->pointer;

		if (program->file)
			object_file_return_dwarf(program->file, program->dwarf);
		object_file_close(program->file);
	}
	map_free_pointers(&lines->programs);
}
