#include "session/uprobes/scope_files.h"

#include "linux/procfs.h"

#include <sys/stat.h>

enum {
	USERS_LOOKED_AT = 4
};

struct scope_file *scope_files_add(struct scope_files *scope_files, struct code_file *file)
{
	struct stat status = { 0 };

	fstat(file->fd, &status);

	struct map_entry *known =
		map_insert(&scope_files->files, hash_mix(status.st_dev, status.st_ino));
	if (!known->pointer) {
		known->pointer =
			xmemdup(&(struct scope_file){ .file = *file }, sizeof(struct scope_file));
		*file = (struct code_file){ .fd = -1, .root = -1, .is_program = file->is_program };
	}
	return known->pointer;
}

static u32_vec users_of_files(const struct scope_files *scope_files)
{
	u32_vec users = { 0 };

	map_foreach(entry, &scope_files->files) {
		const struct scope_file *file = entry->pointer;
		u32_vec found = users.count ? (u32_vec){ 0 }
					    : code_files_users(file->file.fd, &(u32_vec){ 0 },
							       USERS_LOOKED_AT);

		vec_append(&users, found.items, found.count);
		vec_free(&found);
	}
	return users;
}

static scope_file_vec find_files(struct scope_files *scope_files, const char *image)
{
	const struct file_search *search = &scope_files->search;
	u32_vec chosen = !search->is_whole_system ? (u32_vec){ 0 }
			 : image		  ? procfs_processes()
						  : users_of_files(scope_files);
	code_file_vec files = code_files_find(search->is_whole_system ? &chosen : &search->pids,
					      search->program, image);
	scope_file_vec list = { 0 };

	for (int programs = 1; programs >= 0; programs--)
		vec_foreach(file, &files)
			if (file->is_program == programs)
				vec_push(&list, scope_files_add(scope_files, file));
	code_files_free(&files);
	vec_free(&chosen);
	return list;
}

scope_file_vec scope_files_list(struct scope_files *scope_files, const char *image)
{
	scope_file_vec copy = { 0 };

	if (image)
		return find_files(scope_files, image);
	if (!scope_files->all.count)
		scope_files->all = find_files(scope_files, NULL);
	vec_append(&copy, scope_files->all.items, scope_files->all.count);
	return copy;
}

void scope_files_search(struct scope_files *scope_files, struct file_search search)
{
	vec_free(&scope_files->all);
	vec_free(&scope_files->search.pids);
	free(scope_files->search.program);
	scope_files->search = search;
}

struct object_file *scope_files_open(const struct scope_files *scope_files,
				     struct scope_file *listed)
{
	const struct code_file *file = &listed->file;

	if (!listed->has_been_opened)
		listed->examined = object_file_examine(
			file->fd, &(struct debug_search){ file->path, file->root,
							  scope_files->search.symfs });
	listed->has_been_opened = true;
	return listed->examined;
}

void scope_files_free(struct scope_files *scope_files)
{
	map_foreach(entry, &scope_files->files) {
		struct scope_file *listed = entry->pointer;

		object_file_close(listed->examined);
		code_file_close(&listed->file);
	}
	map_free_pointers(&scope_files->files);
	scope_files_search(scope_files, (struct file_search){ 0 });
}
