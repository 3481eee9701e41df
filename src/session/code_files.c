#include "session/code_files.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "base/file_identity.h"
#include "base/foreign_file.h"

#include <errno.h>
#include <unistd.h>

struct code_file code_file_of(const struct mapped_file *file)
{
	return (struct code_file){ xstrdup(file->path), descriptor_copy(file->fd),
				   .root = descriptor_copy(file->root) };
}

void code_file_close(struct code_file *file)
{
	text_replace(&file->path, NULL);
	foreign_close(&file->fd);
	file_close(&file->root);
}

struct user_search {
	int fd;
	uint64_t inode;
	struct mapper mapper;
	bool is_found;
};

/* A file with its number that cannot be opened may well be it. */
static void compare_file(void *context, const struct code_mapping *mapping)
{
	struct user_search *search = context;
	struct map cache = { 0 };

	if (search->is_found || !file_numbers_match(mapping->inode, search->inode) ||
	    !mapping_has_file(mapping))
		return;

	struct mapped_file *file = mapped_file_get(&cache, mapping, &search->mapper);
	search->is_found = file->fd < 0 || file_is_same(search->fd, file->fd);
	mapped_file_release(file);
	map_free(&cache);
}

u32_vec code_files_users(int fd, const u32_vec *ignored, size_t most)
{
	u32_vec everyone = procfs_processes(), users = { 0 };
	struct stat status = { 0 };

	foreign_stat(fd, "", &status);
	vec_foreach(pid, &everyone) {
		struct user_search search = { fd, .inode = status.st_ino };

		if (users.count < most && !u32_vec_has(ignored, *pid))
			procfs_mappings(*pid, compare_file, &search, &search.mapper.tid);
		if (search.is_found)
			vec_push(&users, *pid);
	}
	vec_free(&everyone);
	return users;
}

static bool is_runnable(const char *path)
{
	struct stat status;

	if (access(path, X_OK) || stat(path, &status))
		return false;
	errno = EISDIR;
	return !S_ISDIR(status.st_mode);
}

char *code_files_search_path(const char *command)
{
	if (strchr(command, '/'))
		return is_runnable(command) ? xstrdup(command) : NULL;

	char *folders = xstrdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin"), *rest = folders,
	     *path = NULL;
	for (const char *folder; !path && (folder = strsep(&rest, ":"));) {
		path = xasprintf("%s/%s", *folder ? folder : ".", command);
		if (!is_runnable(path))
			text_replace(&path, NULL);
	}
	free(folders);
	errno = ENOENT;
	return path;
}
