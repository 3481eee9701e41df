#include "source/file_shelf.h"

#include "source/procfs.h"

#include <sys/stat.h>

static struct shelved_file *shelve(struct file_shelf *shelf, struct code_file *file)
{
	struct stat status = { 0 };

	fstat(file->fd, &status);

	struct map_entry *known = map_insert(&shelf->files, hash_mix(status.st_dev, status.st_ino));
	if (!known->pointer) {
		known->pointer = xmemdup(&(struct shelved_file){ .file = *file },
					 sizeof(struct shelved_file));
		*file = (struct code_file){ .fd = -1, .root = -1, .is_program = file->is_program };
	}
	return known->pointer;
}

shelved_file_vec file_shelf_list(struct file_shelf *shelf, const char *image)
{
	const struct probe_search *search = &shelf->search;
	u32_vec everyone = search->is_whole_system && image ? procfs_processes() : (u32_vec){ 0 };
	code_file_vec files = code_files_find(search->is_whole_system ? &everyone : &search->pids,
					      search->program, image);
	shelved_file_vec list = { 0 };

	for (int programs = 1; programs >= 0; programs--)
		vec_foreach(file, &files)
			if (file->is_program == programs)
				vec_push(&list, shelve(shelf, file));
	code_files_free(&files);
	vec_free(&everyone);
	return list;
}

struct examined_file *file_shelf_open(const struct file_shelf *shelf, struct shelved_file *shelved)
{
	const struct code_file *file = &shelved->file;

	if (!shelved->has_been_opened)
		shelved->examined =
			examined_file_open(file->fd, &(struct debug_search){ file->path, file->root,
									     shelf->search.symfs });
	shelved->has_been_opened = true;
	return shelved->examined;
}

void file_shelf_free(struct file_shelf *shelf)
{
	code_file_vec files = { 0 };

	map_foreach(entry, &shelf->files) {
		const struct shelved_file *shelved = entry->pointer;

		examined_file_close(shelved->examined);
		vec_push(&files, shelved->file);
	}
	code_files_free(&files);
	map_free_pointers(&shelf->files);
	vec_free(&shelf->search.pids);
	text_replace(&shelf->search.program, NULL);
}
