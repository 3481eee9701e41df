#include "engine/recorder/numbered_files.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* Hidden, so that whoever collects FILE.* does not get it. */
#define DRAFT_FORMAT "%s.%s.XXXXXX"
enum {
	LONGEST_ADDITION = sizeof(".4294967295") - 1
};

/* With its slash. */
static char *folder_of(const char *path)
{
	return text_basename(path) > path ? xstrndup(path, (size_t)(text_basename(path) - path))
					  : xstrdup("./");
}

bool numbered_files_check(const char *path, struct error *error)
{
	struct stat status;

	if (!*text_basename(path) || (!stat(path, &status) && S_ISDIR(status.st_mode)))
		return error_set(error,
				 "%s is a folder; add a name for the files, as in %s%strouble",
				 path, path, *text_basename(path) ? "/" : "");
	if (strlen(text_basename(path)) + LONGEST_ADDITION > NAME_MAX)
		return error_set(error, "the name that -o gives is too long to take a number");

	char *folder = folder_of(path);
	bool is_writable = !faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) ||
			   error_set(error, "cannot write in %s: %s", folder, strerror(errno));
	free(folder);
	return is_writable;
}

/* So that the newest file has the highest number, whichever run has written it. */
static uint64_t highest_number(const char *folder, const char *name)
{
	DIR *entries = opendir(folder);
	size_t length = strlen(name);
	uint64_t highest = 0, number;

	for (const struct dirent *entry; entries && (entry = readdir(entries));)
		if (!strncmp(entry->d_name, name, length) && entry->d_name[length] == '.' &&
		    text_to_number(entry->d_name + length + 1, INT32_MAX, &number))
			highest = MAX(highest, number);
	if (entries)
		closedir(entries);
	return highest;
}

/* It is on the disk before it gets its name, since the trouble may end in a crash. */
static bool write_draft(char *draft, const byte_vec *bytes)
{
	int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0)
		return false;

	int failure = file_write_all(fd, bytes->items, bytes->count) && !fsync(fd) ? 0 : errno;
	if (close(fd) && !failure)
		failure = errno;
	if (failure)
		unlink(draft);
	errno = failure;
	return !failure;
}

/* NFS cannot rename without replacing, but a link never replaces. */
static bool rename_to_new(const char *draft, const char *name)
{
	if (!renameat2(AT_FDCWD, draft, AT_FDCWD, name, RENAME_NOREPLACE))
		return true;
	if (errno != EINVAL || link(draft, name))
		return false;
	unlink(draft);
	return true;
}

/* Another run may take a number at any moment. */
static char *give_number(struct numbered_files *files, const char *draft, uint64_t number)
{
	for (;; number++) {
		char *name = xasprintf("%s.%" PRIu64, files->path, number);

		if (rename_to_new(draft, name)) {
			files->last_number = number;
			return name;
		}

		int failure = errno;
		free(name);
		if (failure != EEXIST) {
			unlink(draft);
			errno = failure;
			return NULL;
		}
	}
}

char *numbered_files_add(struct numbered_files *files, const byte_vec *bytes, struct error *error)
{
	char *folder = folder_of(files->path);
	char *draft = xasprintf(DRAFT_FORMAT, folder, text_basename(files->path));
	uint64_t number =
		MAX(files->last_number, highest_number(folder, text_basename(files->path))) + 1;
	char *name = write_draft(draft, bytes) ? give_number(files, draft, number) : NULL;
	struct stat status;

	if (!name)
		error_format(error, false, "cannot write %s.%" PRIu64 ": %s", files->path, number,
			     descriptors_strerror(errno));
	else if (!lstat(name, &status))
		vec_push(&files->written, { xstrdup(name), status });
	free(draft);
	free(folder);
	return name;
}

/* An inode's number is soon used again, so it does not tell by itself. */
static bool is_still_ours(const struct written_file *file)
{
	struct stat now;

	return !lstat(file->name, &now) && file_inode_key(&now) == file_inode_key(&file->status) &&
	       now.st_size == file->status.st_size &&
	       timespec_ns(now.st_mtim) == timespec_ns(file->status.st_mtim);
}

static void forget(struct numbered_files *files, size_t index)
{
	free(files->written.items[index].name);
	vec_erase(&files->written, index, 1);
}

bool numbered_files_trim(struct numbered_files *files, struct error *error)
{
	/* One that has been moved away or replaced leaves room. */
	for (size_t i = files->written.count; files->written.count > files->most && i--;)
		if (!is_still_ours(&files->written.items[i]))
			forget(files, i);
	if (files->written.count <= files->most)
		return false;

	const char *oldest = files->written.items[0].name;
	bool is_removed = !unlink(oldest) ||
			  error_set(error, "cannot remove %s: %s", oldest, strerror(errno));
	forget(files, 0);
	return is_removed;
}

void numbered_files_free(struct numbered_files *files)
{
	while (files->written.count)
		forget(files, files->written.count - 1);
	vec_free(&files->written);
}
