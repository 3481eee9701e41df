#include "source/file_shelf.h"

#include "source/procfs.h"

#include <sys/stat.h>

enum {
	USERS_LOOKED_AT = 4
};

struct shelved_file *file_shelf_add(struct file_shelf *shelf, struct code_file *file)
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

static u32_vec users_of_files(const struct file_shelf *shelf)
{
	u32_vec users = { 0 };

	map_foreach(entry, &shelf->files) {
		const struct shelved_file *file = entry->pointer;
		u32_vec found = users.count ? (u32_vec){ 0 }
					    : code_files_users(file->file.fd, &(u32_vec){ 0 },
							       USERS_LOOKED_AT);

		vec_append(&users, found.items, found.count);
		vec_free(&found);
	}
	return users;
}

static shelved_file_vec find_files(struct file_shelf *shelf, const char *image)
{
	const struct probe_search *search = &shelf->search;
	u32_vec chosen = !search->is_whole_system ? (u32_vec){ 0 }
			 : image		  ? procfs_processes()
						  : users_of_files(shelf);
	code_file_vec files = code_files_find(search->is_whole_system ? &chosen : &search->pids,
					      search->program, image);
	shelved_file_vec list = { 0 };

	for (int programs = 1; programs >= 0; programs--)
		vec_foreach(file, &files)
			if (file->is_program == programs)
				vec_push(&list, file_shelf_add(shelf, file));
	code_files_free(&files);
	vec_free(&chosen);
	return list;
}

shelved_file_vec file_shelf_list(struct file_shelf *shelf, const char *image)
{
	shelved_file_vec copy = { 0 };

	if (image)
		return find_files(shelf, image);
	if (!shelf->all.count)
		shelf->all = find_files(shelf, NULL);
	vec_append(&copy, shelf->all.items, shelf->all.count);
	return copy;
}

void file_shelf_search(struct file_shelf *shelf, struct probe_search search)
{
	vec_free(&shelf->all);
	vec_free(&shelf->search.pids);
	free(shelf->search.program);
	shelf->search = search;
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
	map_foreach(entry, &shelf->files) {
		struct shelved_file *shelved = entry->pointer;

		examined_file_close(shelved->examined);
		code_file_close(&shelved->file);
	}
	map_free_pointers(&shelf->files);
	file_shelf_search(shelf, (struct probe_search){ 0 });
}
