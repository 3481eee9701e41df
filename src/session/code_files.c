#include "session/code_files.h"

#include "base/descriptors.h"
#include "base/file.h"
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

struct inode_search {
	uint64_t inode;
	bool is_found;
};

/* Under overlayfs the device differs between containers that share a file. */
static void compare_inode(void *context, const struct code_mapping *mapping)
{
	struct inode_search *search = context;

	search->is_found |= mapping->inode == search->inode;
}

u32_vec code_files_users(int fd, const u32_vec *ignored, size_t most)
{
	u32_vec everyone = procfs_processes(), users = { 0 };
	struct stat status = { 0 };
	uint32_t reader;

	foreign_stat(fd, "", &status);
	vec_foreach(pid, &everyone) {
		struct inode_search search = { .inode = status.st_ino };

		if (users.count < most && !u32_vec_has(ignored, *pid))
			procfs_mappings(*pid, compare_inode, &search, &reader);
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
